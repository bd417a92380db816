// Package ceph gives commands to a Ceph and reads its answers. Its caller
// says where the ceph program runs. It waits for nothing, and forces nothing.
package ceph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Client runs the ceph program with these arguments, and returns its standard output.
// An exit code other than 0 is an error that carries the program's standard error.
type Client func(ctx context.Context, args ...string) ([]byte, error)

func (run Client) do(ctx context.Context, args ...string) ([]byte, error) {
	out, err := run(ctx, slices.Concat(args, []string{"--format", "json", "--connect-timeout=10"})...)
	if err != nil {
		return nil, fmt.Errorf("ceph %s: %w", strings.Join(args, " "), err)
	}
	return out, nil
}

func ask[T any](ctx context.Context, run Client, args ...string) (answer T, err error) {
	out, err := run.do(ctx, args...)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return answer, fmt.Errorf("ceph %s: its answer cannot be read: %w", strings.Join(args, " "), err)
	}
	return answer, nil
}

// aboutOSDs is the command `osd VERB ID...`.
func aboutOSDs(verb string, ids []int) []string {
	args := []string{"osd", verb}
	for _, id := range ids {
		args = append(args, strconv.Itoa(id))
	}
	return args
}

// CanSpare says why these daemons cannot all stop without making data unavailable, or costing the monitors their
// quorum.
func (run Client) CanSpare(ctx context.Context, daemons Daemons) (err error) {
	if len(daemons.OSDs) > 0 {
		_, err = run.do(ctx, aboutOSDs("ok-to-stop", daemons.OSDs)...)
	}
	if err == nil && len(daemons.Monitors) > 0 {
		_, err = run.do(ctx, append([]string{"mon", "ok-to-stop"}, daemons.Monitors...)...)
	}
	return err
}

// MarkOut has Ceph move the data off these OSDs.
func (run Client) MarkOut(ctx context.Context, ids []int) error { return run.mark(ctx, "out", ids) }

// MarkIn undoes MarkOut.
func (run Client) MarkIn(ctx context.Context, ids []int) error { return run.mark(ctx, "in", ids) }

func (run Client) mark(ctx context.Context, how string, ids []int) (err error) {
	if len(ids) > 0 {
		_, err = run.do(ctx, aboutOSDs(how, ids)...)
	}
	return err
}

// CanDestroy says why destroying these OSDs could lose a copy of any data.
func (run Client) CanDestroy(ctx context.Context, ids []int) error {
	// Asked for JSON, Ceph exits 0 whatever its verdict.
	verdict, err := ask[struct {
		Safe         []int `json:"safe_to_destroy"`
		MissingStats []int `json:"missing_stats"`
	}](ctx, run, aboutOSDs("safe-to-destroy", ids)...)
	if err != nil {
		return err
	}
	for _, id := range ids {
		switch {
		case slices.Contains(verdict.Safe, id):
		case slices.Contains(verdict.MissingStats, id):
			return fmt.Errorf("osd.%d is not safe to destroy: it is down, and not all data has its full number of "+
				"copies elsewhere", id)
		default:
			return fmt.Errorf("osd.%d is not safe to destroy: it still holds data", id)
		}
	}
	return nil
}
