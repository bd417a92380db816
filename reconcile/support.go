package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"keelson.dev/keelson/reconcile/internal/support"
	"keelson.dev/keelson/state"
)

// newestTimeout is how long a support bundle waits for the repository.
const newestTimeout = time.Minute

// SupportOptions say what a support bundle holds.
type SupportOptions struct {
	// Dir is the directory in the archive, and Version names this build.
	Dir, Version string
	// Lines is how much of each journal is taken.
	Lines      int
	AllWorkers bool
}

// Missing is something that a support bundle lacks.
type Missing = support.Missing

// SupportBundle writes an archive for a bug report, of whatever can be had, and returns what could not. It takes no
// lock, and fails only if the archive cannot be written or ctx ends.
func (r *Reconciler) SupportBundle(ctx context.Context, options SupportOptions, to io.Writer) ([]Missing, error) {
	g := supportGatherer{Reconciler: r, Bundle: &support.Bundle{}}
	g.AddText("version.txt", fmt.Sprintf("%s\nstate format %d\n", options.Version, state.FormatVersion))
	current, err := r.store.Read()
	if !g.Miss("the state", err) {
		g.addState(current)
	}
	login := r.options.SSH
	g.Secrets.Add(r.options.Git.Token, login.Passphrase, login.SudoPassword)
	g.Secrets.AddEnvironment(os.Environ())
	g.addPasses()
	g.addNewest(ctx)
	if current != nil && current.Accepted != nil {
		g.Miss("the hosts, etcd and Kubernetes", g.addCluster(ctx, current, options))
	} else {
		g.Miss("the hosts, etcd and Kubernetes", errors.New("no state names a cluster"))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return g.Write(to, options.Dir, time.Now())
}

type supportGatherer struct {
	*Reconciler
	*support.Bundle
}

func (g supportGatherer) addState(current *state.State) {
	if accepted := current.Accepted; accepted != nil {
		g.Secrets.Except(accepted.Spec.Name, accepted.Commit)
		for _, host := range accepted.Spec.Hosts {
			g.Secrets.Except(host.Name, host.Address)
		}
		support.Add(g.Bundle, "cluster.yaml", accepted.Spec)
	}
	support.Add(g.Bundle, "state.json", current)
}

// addPasses reads the output of hooks only in order to mask it.
func (g supportGatherer) addPasses() {
	if status, err := ReadStatus(g.store); !g.Miss("the status", err) {
		if last := status.LastPass; last != nil {
			*last = last.WithoutHookOutput()
		}
		support.Add(g.Bundle, "status.json", status)
	}
	history, passes := g.store.History(), []state.Pass{}
	for pass := range history.All() {
		// Without the key to it, nothing is taken that could quote it.
		pass, _ = g.store.WithHookOutput(pass)
		for _, result := range pass.Steps {
			for _, hook := range result.Hooks {
				g.Secrets.AddLikely(hook.Output)
			}
		}
		// The status lists every host.
		pass.Hosts = slices.DeleteFunc(pass.Hosts, func(h state.HostResult) bool { return h.Result == state.HostReady })
		passes = append(passes, pass.WithoutHookOutput())
	}
	g.Miss("passes of the history", history.Err())
	support.Add(g.Bundle, "history.json", passes)
}

// addNewest adds the followed commit's file, which may be the one that is refused.
func (g supportGatherer) addNewest(ctx context.Context) {
	if g.source == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, newestTimeout)
	defer cancel()
	if newest, _, err := g.head(ctx); !g.Miss("the newest commit", err) {
		g.Secrets.AddCommit(newest)
		support.Add(g.Bundle, "cluster-newest.yaml", newest.Spec)
	}
}

// addCluster needs the state's secrets, without which it could not tell them in a journal.
func (g supportGatherer) addCluster(ctx context.Context, current *state.State, options SupportOptions) error {
	accepted, err := g.accepted(current)
	if err != nil {
		return err
	}
	keys, err := g.keys(current)
	if err != nil {
		return err
	}
	g.Secrets.AddCommit(accepted)
	g.Secrets.AddKeys(keys)
	fleet, err := g.executor()
	if err != nil {
		return err
	}
	seen, err := fleet.Observe(ctx, current.Accepted.Spec, current, keys)
	if err != nil {
		return err
	}
	support.Cluster{Fleet: fleet, State: current, Seen: seen, Lines: options.Lines, AllWorkers: options.AllWorkers}.
		AddTo(ctx, g.Bundle)
	return nil
}
