package main

import (
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state/statestore"
)

type statusFlags struct {
	watch, exitCode, all bool
	maxAge               time.Duration
}

func (a *app) statusCommand() *cobra.Command {
	var f statusFlags
	command := &cobra.Command{
		Use: "status", Short: "Show how the cluster stands, and what Keelson is doing", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := positive("max-age", f.maxAge); err != nil {
				return err
			}
			if a.flags.several() {
				return a.statusOfSeveral(command.Context(), f)
			}
			return a.with(func(r *reconcile.Reconciler) error {
				if f.watch {
					return a.watchStatus(command.Context(), r.Store(), f)
				}
				s, err := f.read(r.Store())
				if err == nil {
					err = show(a, s, func(page *page) { statusText{page, s, time.Now(), f.all}.write() })
				}
				if err != nil {
					return err
				}
				return f.exit(s)
			})
		},
	}
	set := command.Flags()
	set.BoolVarP(&f.watch, "watch", "w", false, "go on showing what changes, until interrupted")
	set.BoolVar(&f.exitCode, "exit-code", false, "exit with the code of the gravest problem, for a monitor")
	set.BoolVar(&f.all, "all", false, "list every host, error and warning of a large cluster")
	set.DurationVar(&f.maxAge, "max-age", reconcile.DefaultMaxAge,
		"how long Keelson may give no sign of headway before that is a problem")
	// KEELSON_EXIT_CODE is meant for `plan`, and --all means something else to each command.
	withoutVariable(set, "exit-code", "all")
	return command
}

func (f statusFlags) read(store *statestore.Store) (reconcile.Status, error) {
	s, err := reconcile.ReadStatus(store)
	s.Judge(time.Now(), f.maxAge)
	return s, err
}

// exit ranks a host that is down above a pause or a refusal, which a monitor may have been told to let pass.
func (f statusFlags) exit(s reconcile.Status) exitCode {
	if !f.exitCode || len(s.Problems) == 0 {
		return exitDone
	}
	switch s.Problems[0].Kind {
	case reconcile.ProblemHosts, reconcile.ProblemStale, reconcile.ProblemWaiting:
		return exitPartial
	case reconcile.ProblemInvalid:
		return exitUsage
	case reconcile.ProblemPaused, reconcile.ProblemRefused:
		return exitRefused
	default:
		return exitFailed
	}
}
