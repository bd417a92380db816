package main

import (
	"cmp"
	"context"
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
			return a.saveSnapshot(command.Context(),
				append(args, "manual-"+time.Now().UTC().Format("20060102T150405Z"))[0])
		},
	}
	list := &cobra.Command{
		Use: "list", Short: "List the snapshots beside the state, in the bucket and on the etcd hosts",
		Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.with(func(r *reconcile.Reconciler) error { return a.listSnapshots(command.Context(), r) })
		},
	}
	return group("snapshot", "Save, list and restore snapshots of etcd", save, list, a.restoreCommand())
}

func (a *app) saveSnapshot(ctx context.Context, name string) error {
	if err := snapshot.CheckName(name); err != nil {
		return usageError{err}
	}
	request := state.Request{Kind: state.RequestSnapshot, Snapshot: name}
	return a.ask(ctx, request, func(r *reconcile.Reconciler, _ *state.State, _ *state.Request) error {
		// A place that cannot be listed is reported by the pass.
		existing, _ := r.ListSnapshots(ctx)
		return existing.Taken(name)
	})
}

func (a *app) listSnapshots(ctx context.Context, r *reconcile.Reconciler) error {
	list, err := r.ListSnapshots(ctx)
	if err != nil {
		return err
	}
	if err := show(a, append([]snapshot.Info{}, list.Infos...), func(page *page) {
		page.table("", snapshotRows(list.Infos))
	}); err != nil {
		return err
	}
	if list.NoState {
		fmt.Fprintf(a.errOut, "keelson: there is no state in %s, so no etcd host was asked; if the cluster runs, "+
			"check --state\n", r.Store())
	}
	return a.endList(list.Gaps)
}

func snapshotRows(infos []snapshot.Info) [][]string {
	clusters := map[string]bool{}
	for _, one := range infos {
		if one.ClusterID != "" {
			clusters[one.ClusterID+"+"+one.Restored] = true
		}
	}
	rows := [][]string{{"NAME", "TAKEN", "SIZE", "ETCD", "KEYS", "PLACES", "KUBERNETES", "NOTES"}}
	for _, one := range infos {
		var notes []string
		if one.Suspect != "" {
			notes = append(notes, "SUSPECT: "+string(one.Suspect))
		}
		if one.Upgrade != nil {
			notes = append(notes, "before an upgrade")
		}
		if len(clusters) > 1 && one.ClusterID != "" {
			notes = append(notes, "of "+one.ClusterName+" "+strings.TrimPrefix(one.Reference(), one.Name))
		}
		if slices.Contains(one.Places, snapshot.PlaceElsewhere) && !slices.Contains(one.Places, snapshot.PlaceLocal) {
			notes = append(notes, "saved to "+cmp.Or(one.File, "another machine"))
		}
		rows = append(rows, []string{
			one.Name, stamp(one.Time), fmt.Sprintf("%.1f MiB", float64(one.Size)/(1<<20)), optional(one.Etcd),
			map[bool]string{true: "yes", false: "no"}[one.CarriesKeys], strings.Join(one.Places, ","),
			optional(one.Kubernetes), strings.Join(notes, "; "),
		})
	}
	return rows
}
