package main

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) rebootCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "reboot HOST... | --all", Short: "Drain, reboot, verify and uncordon hosts, in turns", Args: noEmptyHost,
		RunE: func(command *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usagef("name hosts, or give --all")
			}
			return a.ask(command.Context(), state.Request{Kind: state.RequestReboot, Hosts: lowered(args)},
				func(_ *reconcile.Reconciler, current *state.State, request *state.Request) error {
					if all {
						request.Hosts = slices.DeleteFunc(slices.Sorted(maps.Keys(current.Hosts)),
							func(name string) bool {
								return !current.Hosts[name].Claimed
							})
					}
					for _, name := range request.Hosts {
						if !current.Hosts[name].Claimed {
							return usagef("%s is not a host of the cluster; `keelson state show` lists them", name)
						}
					}
					return nil
				})
		},
	}
	command.Flags().BoolVar(&all, "all", false, "reboot every host")
	return command
}
