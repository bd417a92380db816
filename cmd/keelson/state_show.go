package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show [HOST]", Short: "Print the state, or one host's record", Args: takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				current, err := r.Store().Read()
				if err != nil {
					return err
				}
				if len(args) == 0 {
					return show(a, current, func(page *page) { page.state(current) })
				}
				record, known := current.Hosts[strings.ToLower(args[0])]
				if !known {
					return fmt.Errorf("the state has no host named %s; `keelson state show` lists them", args[0])
				}
				return show(a, record, func(page *page) { page.record(record, podCIDRs(current, record)) })
			})
		},
	}
}

// heldRoles names the status of each role that is not simply active.
func heldRoles(record state.Host) string {
	var roles []string
	for _, role := range record.Held() {
		if status := record.Roles[role]; status != state.Active {
			role += spec.Role("(" + status + ")")
		}
		roles = append(roles, string(role))
	}
	return cmp.Or(strings.Join(roles, ","), "none")
}

func podCIDRs(current *state.State, record state.Host) spec.Ranges {
	if current.Accepted == nil {
		return spec.Ranges{IPv4: record.PodCIDR}
	}
	return current.Accepted.Spec.Network.NodeRanges(record.PodCIDR)
}

// optional prints a zero value as nothing.
func optional[Value interface {
	comparable
	fmt.Stringer
}](value Value) string {
	if value == *new(Value) {
		return ""
	}
	return value.String()
}

func (p *page) state(current *state.State) {
	cluster := current.Cluster
	if current.Accepted == nil {
		p.linef("There is no cluster yet.")
		return
	}
	p.linef("Cluster %s (%s), %s, generation %d%s\n", current.Accepted.Spec.Name, cluster.ID, cluster.Phase,
		cluster.Generation, view.AtCommit(current.Accepted.Commit))
	rows := [][]string{{"HOST", "ADDRESS", "ROLES", "POD RANGE", "KUBELET", "ETCD"}}
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		record := current.Hosts[name]
		rows = append(rows, []string{
			name,
			record.Entry.Address,
			heldRoles(record),
			optional(podCIDRs(current, record)),
			optional(record.Versions.Node),
			optional(record.Versions.Etcd),
		})
	}
	p.table("", rows)
	var pending [][]string
	for _, cleanup := range cluster.Cleanups {
		pending = append(pending, []string{cleanup.Host.Name, cleanup.Host.Address, "since " + stamp(cleanup.Since)})
	}
	p.section("Pending cleanup:", pending)
	var leftovers [][]string
	for _, leftover := range cluster.Leftovers {
		leftovers = append(leftovers, []string{leftover.Host.Name, leftover.Host.Address, leftover.EtcdDir})
	}
	p.section("etcd data on former members:", leftovers)
	p.failures(cluster.Failures)
}

func (p *page) record(record state.Host, pods spec.Ranges) {
	rows := slices.DeleteFunc([][]string{
		{"Name:", record.Entry.Name}, {"Address:", record.Entry.Address},
		{"Internal address:", optional(record.Entry.InternalAddress)},
		{"IPv6 address:", optional(record.Entry.InternalAddressIPv6)},
		{"Roles:", heldRoles(record)}, {"Pod CIDR:", optional(pods)}, {"Image:", record.Image},
		{"etcd:", optional(record.Versions.Etcd)}, {"Control plane:", optional(record.Versions.ControlPlane)},
		{"Kubelet:", optional(record.Versions.Node)},
	}, func(row []string) bool { return row[1] == "" })
	for _, key := range slices.Sorted(maps.Keys(record.Entry.Labels)) {
		rows = append(rows, []string{"Label:", key + "=" + record.Entry.Labels[key]})
	}
	for _, taint := range record.Entry.Taints {
		rows = append(rows, []string{"Taint:", fmt.Sprintf("%s=%s:%s", taint.Key, taint.Value, taint.Effect)})
	}
	p.table("", rows)
	p.failures(record.Failures)
}

func (p *page) failures(failures state.Failures) {
	for _, work := range slices.Sorted(maps.Keys(failures)) {
		failure := failures[work]
		p.linef("\nIts %s work has failed %s, and is tried again %s:\n%s", work, phrase.Count(failure.Attempts, "time"),
			cmp.Or(stamp(failure.RetryAt), "at the next pass"), indented(failure.Cause))
	}
}
