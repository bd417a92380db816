package main

import (
	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) stageCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stage", Short: "Put packages, binaries and images on the hosts ahead of time, and claim none",
		Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			a.flags.needRepo()
			return a.follow(func(r *reconcile.Reconciler) (state.Pass, error) { return r.Stage(command.Context()) })
		},
	}
}
