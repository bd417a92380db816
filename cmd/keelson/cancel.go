package main

import (
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cancel ID", Short: "Withdraw a request that waits, as `status` and `plan` list them", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				request, err := r.Cancel(strings.TrimSpace(args[0]))
				if err != nil {
					return err
				}
				return show(a, request, func(page *page) {
					page.linef("Cancelled the request to %s.", request)
					if request.AsksForWork() {
						page.linef("Steps that are running finish, and no more start.")
					}
				})
			})
		},
	}
}
