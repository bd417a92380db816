package main

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) recoverCommand() *cobra.Command {
	return &cobra.Command{
		Use: "recover [FILE]", Short: "Restore a backup, or without one, rebuild the state from the hosts",
		Args: takes(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && len(a.flags.identities) == 0 {
				return usagef("a backup is encrypted; give --age-identity")
			}
			// A checkout's newest commit names hosts that have joined since the backup.
			if len(args) == 0 || a.flags.checkout.top != "" {
				a.flags.needRepo()
			}
			return a.with(func(r *reconcile.Reconciler) (err error) {
				switch current, err := r.Store().Read(); {
				case errors.Is(err, state.ErrUnreachable), errors.Is(err, fs.ErrPermission):
					// Such a state may be sound.
					return err
				case err == nil && current.Cluster.Phase.Exists():
					err := a.confirm(command.Context(), "The state can be read, and would be set aside.", "yes")
					if err != nil {
						return err
					}
				}
				var found reconcile.Recovery
				if len(args) == 0 {
					found, err = r.RecoverFromHosts(command.Context())
				} else {
					found, err = a.recoverFile(command.Context(), r, args[0])
				}
				if err != nil {
					return err
				}
				return show(a, found, func(page *page) { page.recovery(found) })
			})
		},
	}
}

func (a *app) recoverFile(ctx context.Context, r *reconcile.Reconciler, name string) (reconcile.Recovery, error) {
	if name == "-" {
		return r.RecoverBackup(ctx, a.in)
	}
	file, err := os.Open(name)
	if err != nil {
		return reconcile.Recovery{}, err
	}
	defer file.Close()
	return r.RecoverBackup(ctx, file)
}

func (p *page) recovery(found reconcile.Recovery) {
	p.linef("Recovered cluster %s with %s.", found.ClusterID, phrase.Count(len(found.Hosts), "host"))
	if len(found.Fenced) > 0 {
		p.linef("Every other copy of the state is now fenced: %s took a new epoch, and their passes are refused.",
			phrase.Count(len(found.Fenced), "host"))
	}
	if found.Replaces != nil {
		p.linef("The last one was %s. If a loop or a CI job still uses it, stop that.", found.Replaces.Origin())
	}
	p.linef("The cluster is paused, and no commit is approved. Read `keelson plan`, and then run `keelson resume`.")
	p.warnings(found.Warnings)
}
