package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func (a *app) etcdCommand() *cobra.Command {
	return group("etcd", "Look at etcd, or bring it back after it has lost its quorum",
		a.etcdStatusCommand(), a.etcdRecoverCommand())
}

func (a *app) etcdRecoverCommand() *cobra.Command {
	var from string
	command := &cobra.Command{
		Use: "recover", Short: "After lost quorum, start etcd anew from the surviving member with the newest data",
		Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if from == "" && command.Flags().Changed("from") {
				return usagef("--from is empty; name a host, or leave the flag out")
			}
			// A commit may drop the lost hosts, but a recovery must also work far from any checkout.
			if around := a.flags.checkout; around.top != "" && isRegular(around.fromHere(a.flags.options.Path)) {
				a.flags.needRepo()
			}
			ctx, from := command.Context(), strings.ToLower(from)
			prepare := func(r *reconcile.Reconciler, current *state.State, request *state.Request) error {
				if from != "" && current.Hosts[from].Roles[spec.RoleEtcd] == "" {
					return usagef("%s is not an etcd host of the cluster; `keelson state show` lists them", from)
				}
				recovery, err := r.PlanRecovery(ctx, current, from)
				if errors.Is(err, reconcile.ErrNoRecovery) {
					notef(a.errOut, "keelson: %v", err)
					return exitRefused
				} else if err != nil {
					return err
				}
				request.Hosts = recovery.Hosts()
				// What is lost is said even where --yes has agreed to it.
				fmt.Fprint(a.errOut, quote.Printable(describeRecovery(recovery)))
				a.noteEndOfUndo(current)
				return a.confirmFor(ctx, current, "This stops the API, starts etcd anew from "+recovery.Source.Host+
					", joins the other etcd hosts afresh, and replaces the pods that watch the API. "+
					"Each host keeps its present data aside."+
					alsoFollows(r.Unapplied(ctx, current)))
			}
			return a.ask(ctx, state.Request{Kind: state.RequestRecoverEtcd}, prepare)
		},
	}
	command.Flags().StringVar(&from, "from", "", "the `host` to start from, in place of the one with the newest data")
	withoutVariable(command.Flags(), "from")
	return command
}

func describeRecovery(recovery reconcile.EtcdRecovery) string {
	var text strings.Builder
	source := recovery.Source
	fmt.Fprintf(&text, "etcd has no quorum. The log of %s ends at entry %d of term %d.\n",
		source.Host, source.Index, source.Term)
	if source.Joining {
		fmt.Fprintf(&text, "%s had not finished joining, so it may lack much of the data.\n", source.Host)
	}
	var unknown []string
	for _, other := range recovery.Others {
		switch {
		case other.Problem != "":
			unknown = append(unknown, other.Host)
			fmt.Fprintf(&text, "  %s cannot be compared: %s\n", other.Host, other.Problem)
		case other.Cluster != source.Cluster:
			fmt.Fprintf(&text, "  %s has the data of another etcd cluster, all of which is lost\n", other.Host)
		case other.Ahead(source):
			fmt.Fprintf(&text, "  %s has newer data, up to entry %d of term %d: %s\n",
				other.Host, other.Index, other.Term, loss(source, other))
		default:
			fmt.Fprintf(&text, "  %s has nothing newer: its log ends at entry %d of term %d\n",
				other.Host, other.Index, other.Term)
		}
	}
	if len(unknown) > 0 {
		fmt.Fprintf(&text, "Writes that only %s had are lost. A host that is only cut off, and still runs etcd, "+
			"must be turned off first.\n",
			strings.Join(unknown, " and "))
	}
	return text.String()
}

func loss(source, newer reconcile.Survivor) string {
	if newer.Index <= source.Index {
		return "the writes of its later terms are lost; leave out --from to keep them"
	}
	return fmt.Sprintf("the writes in its last %d entries are lost; leave out --from to keep them",
		newer.Index-source.Index)
}

func (a *app) etcdStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Ask etcd for its members, leader, sizes and alarms", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				etcd, err := r.EtcdStatus(command.Context())
				if err != nil {
					return err
				}
				rows := etcdRows(etcd)
				if etcd.Quorum == state.Yes {
					rows = append(rows, []string{"Alarms:", cmp.Or(strings.Join(etcd.Alarms, ", "), "none")})
				}
				err = show(a, etcd, func(page *page) { page.table("", rows) })
				switch {
				case err != nil:
					return err
				case etcd.Writable != state.Yes:
					return exitFailed
				case slices.ContainsFunc(etcd.Members, isUnhealthy):
					return exitPartial
				}
				return nil
			})
		},
	}
}

func isUnhealthy(member state.EtcdMember) bool { return member.Healthy != state.Yes }
