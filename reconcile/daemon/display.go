package daemon

import (
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon/internal/page"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
	"slices"
)

// display posts passes on the status page, which must never get the output of hooks.
type display struct{ *page.Board }

func (d display) Accept(plan *diff.Plan, cluster reconcile.View, hosts []state.HostResult) {
	showCluster(d.Board, cluster.State, cluster.Wanted, state.Pass{Hosts: hosts}.WithoutHookOutput().Hosts)
	d.Expect(len(outline(plan)))
}

func (d display) Step(result state.StepResult, detail string) {
	d.Board.Step(result.WithoutHookOutput(), detail)
}

// end records the pass only if it differs from the last one.
func (d display) end(report reconcile.Report) {
	record := report.WithoutHookOutput()
	showCluster(d.Board, report.State, report.Wanted, reconcile.HostsOf(record))
	d.SetHealth(record.Health, record.Rollout)
	if report.News {
		d.Record(record.ForHistory())
	}
	var refused []state.StepResult
	if report.Refused != nil {
		refused = outline(report.Refused)
	}
	d.End(record, refused)
}

// outline lists a plan's steps as people see them.
func outline(plan *diff.Plan) (steps []state.StepResult) {
	for _, s := range plan.Steps {
		if !s.Hidden() {
			steps = append(steps, state.StepResult{
				Action: string(s.Action()), Host: s.Host, Role: s.Role, Reason: s.Reason,
			}.WithoutHookOutput())
		}
	}
	return steps
}

// openBoard starts the page from what earlier processes have left. What cannot be read of that is the first pass's to
// report.
func openBoard(store *statestore.Store) *page.Board {
	board := &page.Board{}
	var newest []state.Pass
	for pass := range store.History().Backward() {
		if newest = append(newest, pass); len(newest) == page.HistoryLength {
			break
		}
	}
	for _, pass := range slices.Backward(newest) {
		board.Record(pass.WithoutHookOutput())
	}
	if current, err := store.Read(); err == nil {
		showCluster(board, current, nil, nil)
	}
	if last, _ := store.LastPass(); last != nil {
		board.SetHealth(last.Health, last.Rollout)
	}
	return board
}

// showCluster lists the state's hosts when no plan has any. wanted may be nil.
func showCluster(board *page.Board, current *state.State, wanted *spec.Cluster, observed []state.HostResult) {
	cluster := page.Cluster{Phase: current.Cluster.Phase, Paused: current.Cluster.Paused != nil}
	if adoption := reconcile.AdoptionOf(current); adoption != nil {
		cluster.Adoption = adoption.Describe()
	}
	if current.Accepted != nil {
		cluster.Accepted, wanted = current.Accepted.Commit, current.Accepted.Spec
	}
	if current.Completed != nil {
		cluster.Completed = current.Completed.Commit
	}
	labels := map[string]map[string]string{}
	for name, record := range current.Hosts {
		labels[name] = record.Entry.Labels
	}
	if wanted != nil {
		cluster.Name, cluster.Wanted = wanted.Name, health.Wanted(wanted)
		for _, entry := range wanted.Hosts {
			labels[entry.Name] = entry.Labels
		}
	}
	if len(observed) == 0 {
		observed = health.Recorded(current)
	}
	hosts := make([]page.Host, len(observed))
	for i, host := range observed {
		hosts[i] = page.Host{HostResult: host, Labels: labels[host.Name]}
	}
	board.SetCluster(cluster, hosts)
}
