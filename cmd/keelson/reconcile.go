package main

import (
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) reconcileCommand() *cobra.Command {
	var once bool
	options := &a.flags.options
	command := &cobra.Command{
		Use: "reconcile", Short: "Watch the repository and apply it, until stopped", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := positive("interval", options.Interval); err != nil {
				return err
			}
			a.flags.needRepo()
			if once {
				return a.follow(func(r *reconcile.Reconciler) (state.Pass, error) { return r.Once(command.Context()) })
			}
			progress := a.watchProgress()
			defer progress.close()
			return a.with(func(r *reconcile.Reconciler) error { return r.Loop(command.Context()) })
		},
	}
	set := command.Flags()
	set.BoolVar(&once, "once", false, "run one pass to its end, and exit")
	set.DurationVar(&options.Interval, "interval", 30*time.Second, "the longest time between two passes")
	set.BoolVar(&options.WorkersOnly, "workers-only", false, "change no etcd or control-plane component")
	set.BoolVar(&options.KeepFailed, "keep-failed", false, "leave hosts that failed to join as they are, for debugging")
	return command
}

// follow shows a pass as it runs, prints its result, and ends with its exit code.
func (a *app) follow(run func(*reconcile.Reconciler) (state.Pass, error)) error {
	progress := a.watchProgress()
	defer progress.close()
	return a.with(func(r *reconcile.Reconciler) error {
		pass, err := run(r)
		if err != nil {
			return err
		}
		progress.Pass(pass)
		return exitOf(pass.Outcome)
	})
}

func exitOf(outcome state.Outcome) exitCode {
	switch outcome {
	case state.Unchanged, state.Applied:
		return exitDone
	case state.Partial:
		return exitPartial
	case state.Refused:
		return exitRefused
	case state.Invalid:
		return exitUsage
	default:
		return exitFailed
	}
}
