package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/clusters"
)

// clusterStatus is an item of the list that -o json prints.
type clusterStatus struct {
	clusters.Cluster
	Status *reconcile.Status `json:"status,omitempty"`
	Error  string            `json:"error,omitempty"`
	code   exitCode
}

// statusOfSeveral gives each cluster that has a state a few lines.
func (a *app) statusOfSeveral(ctx context.Context, f statusFlags) error {
	if f.watch {
		return usagef("--watch follows one cluster; give --cluster NAME too")
	}
	a.flags.options.Repo = cmp.Or(a.flags.options.Repo, a.flags.checkout.top)
	set, err := a.openSet()
	if err != nil {
		return err
	}
	found, unlisted := set.WithStates(ctx)
	all := eachCluster(a, found, func(own *app, cluster clusters.Cluster) clusterStatus {
		one := clusterStatus{Cluster: cluster}
		err := own.with(func(r *reconcile.Reconciler) error {
			status, err := f.read(r.Store())
			one.Status, one.code = &status, f.exit(status)
			return err
		})
		if err != nil {
			return clusterStatus{Cluster: cluster, Error: err.Error(), code: a.codeOf(err)}
		}
		return one
	})
	// A state that holds no cluster is left over, unless a file still asks for one.
	committed := sync.OnceValues(func() ([]clusters.Cluster, error) { return set.Committed(ctx) })
	all = slices.DeleteFunc(all, func(one clusterStatus) bool {
		if one.Status == nil || one.Status.Phase.Exists() || one.Status.Holder != nil {
			return false
		}
		wanted, err := committed()
		return err == nil && !slices.Contains(wanted, one.Cluster)
	})
	if len(all) == 0 {
		return cmp.Or(unlisted, fmt.Errorf("no cluster of %s has a state; check --state", a.flags.options.Path))
	}
	rows := [][]string{{"CLUSTER", "COMMIT", "HOSTS", "STATUS"}}
	for _, one := range all {
		rows = append(rows, one.rows()...)
	}
	if err := cmp.Or(show(a, all, func(page *page) { page.table("", rows) }), unlisted); err != nil {
		return err
	}
	return worst(all, func(one clusterStatus) exitCode { return one.code })
}

func (c clusterStatus) rows() (rows [][]string) {
	start, lines := []string{c.Name, "", ""}, strings.Split(c.Error, "\n")
	if s := c.Status; s != nil {
		start = []string{c.Name, fmt.Sprintf("%.12s", s.Accepted), fmt.Sprint(len(s.Hosts))}
		text := statusText{Status: *s}
		if lines = text.problems(); s.Progress != nil {
			lines = append(lines, text.steps(*s.Progress, time.Now())[0])
		}
	}
	for _, line := range lines {
		rows, start = append(rows, append(start, line)), make([]string, len(start))
	}
	return rows
}
