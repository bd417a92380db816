package main

import (
	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore NAME", Short: "Replace etcd's data with a snapshot, on the etcd hosts of the cluster file", Args: takes(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := snapshot.CheckName(args[0]); err != nil {
				return usageError{err}
			}
			a.flags.needRepo()
			return a.ask(command.Context(), state.Request{Kind: state.RequestRestore, Snapshot: args[0]}, func(_ *reconcile.Reconciler, current *state.State, _ *state.Request) error {
				return a.confirmFor(command.Context(), current, "This stops the API, and undoes every change in the cluster since "+args[0]+" was taken.")
			})
		},
	}
}
