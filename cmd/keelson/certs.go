package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) certsCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "Show when the CAs and the hosts' certificates expire", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				all, err := r.Certificates(command.Context())
				rows := [][]string{{"HOST", "CERTIFICATE", "EXPIRES", "RENEWS"}}
				for _, one := range all {
					rows = append(rows, []string{
						cmp.Or(one.Host, "(CA)"), one.Name, stamp(one.Expires), stamp(one.Renews),
					})
				}
				return showList(a, all, rows, err)
			})
		},
	}
	var ca, serviceAccount, encryption bool
	rotate := &cobra.Command{
		Use: "rotate", Short: "Renew every leaf certificate now, or replace keys in stages", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.ask(command.Context(), state.Request{Kind: state.RequestRotate},
				func(_ *reconcile.Reconciler, current *state.State, request *state.Request) error {
					var losses []string
					if ca {
						request.Keys, losses = append(request.Keys, state.KeyCA), append(losses, "every kubeconfig")
					}
					if serviceAccount {
						request.Keys = append(request.Keys, state.KeyServiceAccount)
						losses = append(losses, "every service-account token")
					}
					if encryption {
						request.Keys = append(request.Keys, state.KeyEncryption)
					}
					if err := fitsAdoption(*request, current); err != nil || len(losses) == 0 {
						return err
					}
					return a.confirmFor(command.Context(), current,
						"This revokes "+strings.Join(losses, " and ")+", and replaces the pods that use the API.")
				})
		},
	}
	rotate.Flags().BoolVar(&ca, "ca", false, "replace the CAs")
	rotate.Flags().BoolVar(&serviceAccount, "service-account-key", false,
		"replace the key that signs service-account tokens")
	rotate.Flags().BoolVar(&encryption, "encryption-key", false, "replace the key that encrypts Secrets")
	return group("certs", "List and rotate certificates and keys", list, rotate)
}
