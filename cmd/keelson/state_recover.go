package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
)

func (a *app) recoverCommand() *cobra.Command {
	return &cobra.Command{
		Use: "recover [FILE]", Short: "Restore a backup, or without one, rebuild the state from the hosts", Args: takes(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				a.flags.needRepo()
			} else if len(a.flags.identities) == 0 {
				return usagef("a backup is encrypted; give --age-identity")
			}
			return a.with(func(r *reconcile.Reconciler) (err error) {
				if current, err := r.Store().Read(); err == nil && current.Cluster.Phase.Exists() {
					if err := a.confirm(command.Context(), "The state can be read, and would be set aside.", "yes"); err != nil {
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
				return show(a, found, func(page *page) {
					page.linef("Recovered cluster %s with %s. `keelson plan` shows whether anything is due.", found.ClusterID, count(len(found.Hosts), "host"))
					page.warnings(found.Warnings)
				})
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
