package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) destroyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "destroy", Short: "Take the cluster off all of its hosts", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.ask(command.Context(), state.Request{Kind: state.RequestDestroy}, func(_ *reconcile.Reconciler, current *state.State, _ *state.Request) error {
				if current.Accepted == nil {
					return errors.New("the state has no cluster to destroy")
				}
				return a.confirmFor(command.Context(), current, fmt.Sprintf("This ends every pod of the cluster %s, and cleans its %s.", current.Accepted.Spec.Name, count(len(current.Hosts), "host")))
			})
		},
	}
}
