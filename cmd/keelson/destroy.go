package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) destroyCommand() *cobra.Command {
	request := state.Request{Kind: state.RequestDestroy}
	command := &cobra.Command{
		Use: "destroy", Short: "Take the cluster off all of its hosts", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.ask(command.Context(), request,
				func(_ *reconcile.Reconciler, current *state.State, _ *state.Request) error {
					if current.Accepted == nil {
						return errors.New("the state has no cluster to destroy")
					}
					return a.confirmFor(command.Context(), current, destroyQuestion(current, request))
				})
		},
	}
	command.Flags().BoolVar(&request.Purge, "purge", false, "also delete etcd's data and snapshots on the hosts")
	command.Flags().BoolVar(&request.SkipHooks, "skip-hooks", false, "run no hooks")
	withoutVariable(command.Flags(), "purge", "skip-hooks")
	return command
}

func destroyQuestion(current *state.State, request state.Request) string {
	name := current.Accepted.Spec.Name
	sentences := []string{fmt.Sprintf("The cluster %s is gone already.", name)}
	if current.Cluster.Phase.Exists() {
		sentences[0] = fmt.Sprintf("This ends every pod of the cluster %s, and cleans its %s.",
			name, phrase.Count(len(current.Hosts), "host"))
	}
	if request.SkipHooks {
		sentences = append(sentences, "No hook runs, not even one that takes a backup.")
	}
	var holders []string
	for _, leftover := range current.LeftByDestroy() {
		holders = append(holders, leftover.Host.Name)
	}
	switch hosts := strings.Join(holders, ", "); {
	case len(holders) == 0:
	case request.Purge:
		sentences = append(sentences, "It deletes etcd's data and snapshots on "+hosts+" for good.")
	default:
		sentences = append(sentences, "It leaves etcd's data and snapshots on "+hosts+"; --purge deletes those too.")
	}
	return strings.Join(append(sentences, "The state, with its keys and saved snapshots, and any bucket are kept."),
		" ")
}
