package machine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keelson.dev/keelson/internal/ssh"
)

// timedOut is the status with which timeout(1) ends.
const timedOut = 124

// RunHook runs a program text as root, and returns the end of its output. env holds NAME=VALUE pairs.
func (h Host) RunHook(ctx context.Context, text string, env []string, timeout time.Duration) (string, error) {
	return h.runHook(ctx, h.begin(claimed, "hook"), text, env, timeout)
}

// RunReimageHook is RunHook for a hook that may end its own connection, and so runs on until its timeout.
func (h Host) RunReimageHook(ctx context.Context, text string, env []string, timeout time.Duration) (string, error) {
	s := h.begin(claimed, "hook")
	s.grace = timeout
	return h.runHook(ctx, s, text, env, timeout)
}

func (h Host) runHook(
	ctx context.Context, s *script, text string, env []string, timeout time.Duration,
) (string, error) {
	var exports script
	exports.call("export", env...)
	s.set("environment", exports.text.String())
	s.call("run_hook", fmt.Sprintf("%.3f", timeout.Seconds()), text)
	output, err := h.run(ctx, s, nil)
	if exit := (*ssh.ExitError)(nil); errors.As(err, &exit) && exit.Stderr == "" {
		if exit.Status == timedOut {
			return output, fmt.Errorf("it ran past its timeout of %s", timeout)
		}
		return output, fmt.Errorf("it ended with status %d", exit.Status)
	}
	return output, err
}
