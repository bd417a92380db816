package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore NAME", Short: "Replace etcd's data with a snapshot, on the etcd hosts of the cluster file",
		Args: takes(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, name := command.Context(), args[0]
			if err := snapshot.CheckReference(name); err != nil {
				return usageError{err}
			}
			a.flags.needRepo()
			prepare := func(r *reconcile.Reconciler, current *state.State, _ *state.Request) error {
				preview, err := r.PreviewRestore(ctx, current, name)
				if err != nil {
					return err
				}
				a.noteEndOfUndo(current)
				return a.confirmFor(ctx, current, describeRestore(name, preview)+alsoFollows(r.Unapplied(ctx, current)))
			}
			return a.ask(ctx, state.Request{Kind: state.RequestRestore, Snapshot: name}, prepare)
		},
	}
}

func describeRestore(name string, preview reconcile.RestorePreview) string {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	say("This stops the API, and undoes every change in the cluster since %s was taken.", name)
	switch saved := preview.Snapshot; {
	case saved == nil:
		say("It cannot be found from here, so the loop looks for it.")
	case saved.Suspect == snapshot.NoQuorum:
		say("It is from a member that was out of quorum, so its data may be much older than the snapshot.")
	case saved.Suspect != "":
		say("It is from a member with a CORRUPT alarm, so its data may be wrong.")
	}
	if !preview.Kubernetes.IsZero() {
		say("The control plane and the Nodes go back to Kubernetes %s, with no drain.", preview.Kubernetes)
	}
	if !preview.Etcd.IsZero() {
		say("etcd goes back to %s.", preview.Etcd)
	}
	say("DNS pods are replaced, and so are those whose tokens or caches would be stale.")
	return strings.Join(sentences, " ")
}

// alsoFollows warns that the way back to a working cluster leads through a commit that is not applied yet.
func alsoFollows(commit string) string {
	if commit == "" {
		return ""
	}
	return fmt.Sprintf(" It also gives the cluster the hosts and add-ons of commit %.12s, which is not applied yet.",
		commit)
}
