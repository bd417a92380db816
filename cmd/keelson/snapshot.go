package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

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
	return group("snapshot", "Save, list and restore snapshots of etcd", save, list, a.restoreCommand())
}
