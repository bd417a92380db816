package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/state"
)

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "forget HOST...", Short: "Give up the clean-up owed to removed hosts that will never return",
		Args: cobra.MatchAll(takes(1, math.MaxInt), noEmptyHost),
		RunE: func(_ *cobra.Command, args []string) error {
			names := lowered(args)
			return a.steer(state.Request{Kind: state.RequestForget, Hosts: names}, "The next pass forgets them.", func(current *state.State) error {
				for _, name := range names {
					if !slices.ContainsFunc(current.Cluster.Owed, func(debt state.Debt) bool { return debt.Host.Name == name }) {
						return fmt.Errorf("no clean-up is owed to %s; only a commit removes a host", name)
					}
				}
				return nil
			})
		},
	}
}
