package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

// ask has prepare check and complete a request for work, and follows it to its end.
func (a *app) ask(ctx context.Context, request state.Request, prepare func(*reconcile.Reconciler, *state.State, *state.Request) error) error {
	return a.follow(func(r *reconcile.Reconciler) (state.Pass, error) {
		current, err := r.Store().Read()
		if errors.Is(err, state.ErrNoState) && request.Kind == state.RequestRestore {
			current, err = &state.State{}, nil
		}
		if err == nil {
			request.ClusterID = current.Cluster.ID
			err = prepare(r, current, &request)
		}
		if err != nil {
			return state.Pass{}, err
		}
		if holder, _ := r.Store().Holder(); holder != nil && holder.Loop {
			fmt.Fprintf(a.errOut, "The loop (process %d on %s) does the work, and its log shows the steps.\n", holder.PID, holder.Host)
		}
		return r.Ask(ctx, request)
	})
}

func (a *app) confirmFor(ctx context.Context, current *state.State, question string) error {
	if current.Accepted == nil {
		return a.confirm(ctx, question, "yes")
	}
	return a.confirm(ctx, question, current.Accepted.Spec.Name)
}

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

func (a *app) rebootCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "reboot HOST... | --all", Short: "Drain, reboot, verify and uncordon hosts, in turns", Args: noEmptyHost,
		RunE: func(command *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usagef("name hosts, or give --all")
			}
			return a.ask(command.Context(), state.Request{Kind: state.RequestReboot, Hosts: lowered(args)}, func(_ *reconcile.Reconciler, current *state.State, request *state.Request) error {
				if all {
					request.Hosts = slices.DeleteFunc(slices.Sorted(maps.Keys(current.Hosts)), func(name string) bool { return !current.Hosts[name].Claimed })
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

func (a *app) certsCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "Show when the CAs and the hosts' certificates expire", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				all, err := r.Certificates(command.Context())
				rows := [][]string{{"HOST", "CERTIFICATE", "EXPIRES", "RENEWS"}}
				for _, one := range all {
					rows = append(rows, []string{cmp.Or(one.Host, "(CA)"), one.Name, stamp(one.Expires), stamp(one.Renews)})
				}
				return showList(a, all, rows, err)
			})
		},
	}
	var ca, serviceAccount, encryption bool
	rotate := &cobra.Command{
		Use: "rotate", Short: "Renew every leaf certificate now, or replace keys in stages", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.ask(command.Context(), state.Request{Kind: state.RequestRotate}, func(_ *reconcile.Reconciler, current *state.State, request *state.Request) error {
				var losses []string
				if ca {
					request.Keys, losses = append(request.Keys, state.KeyCA), append(losses, "every kubeconfig")
				}
				if serviceAccount {
					request.Keys, losses = append(request.Keys, state.KeyServiceAccount), append(losses, "every service-account token")
				}
				if encryption {
					request.Keys = append(request.Keys, state.KeyEncryption)
				}
				if len(losses) == 0 {
					return nil
				}
				return a.confirmFor(command.Context(), current, "This revokes "+strings.Join(losses, " and ")+", and replaces the pods that use the API.")
			})
		},
	}
	rotate.Flags().BoolVar(&ca, "ca", false, "replace the CAs")
	rotate.Flags().BoolVar(&serviceAccount, "service-account-key", false, "replace the key that signs service-account tokens")
	rotate.Flags().BoolVar(&encryption, "encryption-key", false, "replace the key that encrypts Secrets")
	return group("certs", "List and rotate certificates and keys", list, rotate)
}

// showList prints what could be listed, and ends with exit 4 if that is not all.
func showList[Item any](a *app, items []Item, rows [][]string, trouble error) error {
	if len(items) == 0 && trouble != nil {
		return trouble
	}
	if err := show(a, append([]Item{}, items...), func(page *page) { page.table("", rows) }); err != nil || trouble == nil {
		return err
	}
	fmt.Fprintln(a.errOut, "keelson: the list is not complete:", trouble)
	return exitPartial
}

func (a *app) snapshotCommand() *cobra.Command {
	save := &cobra.Command{
		Use: "save [NAME]", Short: "Save etcd's data beside the state", Args: takes(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			name := append(args, "manual-"+time.Now().UTC().Format("20060102T150405Z"))[0]
			if err := snapshot.CheckName(name); err != nil {
				return usageError{err}
			}
			return a.ask(command.Context(), state.Request{Kind: state.RequestSnapshot, Snapshot: name}, func(r *reconcile.Reconciler, _ *state.State, _ *state.Request) error {
				// A place that cannot be listed is reported by the pass.
				existing, _ := r.Snapshots(command.Context())
				if slices.ContainsFunc(existing, func(info snapshot.Info) bool { return info.Name == name }) {
					return fmt.Errorf("a snapshot named %s exists; choose another name", name)
				}
				return nil
			})
		},
	}
	list := &cobra.Command{
		Use: "list", Short: "List the snapshots beside the state, in the bucket and on the etcd hosts", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				all, err := r.Snapshots(command.Context())
				rows := [][]string{{"NAME", "TAKEN", "SIZE", "ETCD", "KEYS", "PLACES"}}
				for _, one := range all {
					rows = append(rows, []string{
						one.Name, stamp(one.Time), fmt.Sprintf("%.1f MiB", float64(one.Size)/(1<<20)), optional(one.Etcd),
						map[bool]string{true: "yes", false: "no"}[one.CarriesKeys], strings.Join(one.Places, ","),
					})
				}
				return showList(a, all, rows, err)
			})
		},
	}
	restore := &cobra.Command{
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
	return group("snapshot", "Save, list and restore snapshots of etcd", save, list, restore)
}
