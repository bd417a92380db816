package reconcile

import (
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/reconcile/internal/page"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// show posts on the status page, if there is one.
func (p *pass) show(post func(*page.Board)) {
	if p.board != nil {
		post(p.board)
	}
}

// enter begins a stage, for the timings and for the page.
func (p *pass) enter(stage state.Stage) {
	p.clock.begin(stage)
	p.show(func(board *page.Board) { board.Enter(stage) })
}

func (p *pass) showHead(board *page.Board) {
	if p.fetched == "" {
		return
	}
	if head, known := p.source.LastHead(); known {
		board.SetHead(head)
	}
}

// showPlan posts a plan that has been accepted, with the hosts as it found them.
func (p *pass) showPlan(plan *diff.Plan) {
	p.show(func(board *page.Board) {
		showCluster(board, p.writer.Snapshot(), p.wanted(), state.Pass{Hosts: p.last.Hosts}.WithoutHookOutput().Hosts)
		board.Expect(len(outline(plan)))
	})
}

// progress tells both the observer and the page of a step.
func (p *pass) progress(result state.StepResult, detail string) {
	p.show(func(board *page.Board) { board.Step(result.WithoutHookOutput(), detail) })
	p.options.Observer.Step(result, detail)
}

// showEnd posts a pass that has ended. One that is news goes into the history.
func (p *pass) showEnd(board *page.Board, news bool) {
	record := p.record.WithoutHookOutput()
	showCluster(board, p.writer.Snapshot(), p.wanted(), record.Hosts)
	if news {
		board.Record(record)
	}
	var refused []state.StepResult
	if p.proposed != nil && len(p.proposed.Refusals) > 0 {
		refused = outline(p.proposed)
	}
	board.End(record, refused)
}

// wanted is the followed commit's cluster file, or nil.
func (p *pass) wanted() *spec.Cluster {
	if p.target == nil {
		return nil
	}
	return p.target.Spec
}

// outline lists a plan's steps as people see them.
func outline(plan *diff.Plan) (steps []state.StepResult) {
	for _, s := range plan.Steps {
		if !s.Hidden() {
			steps = append(steps, state.StepResult{Action: string(s.Action()), Host: s.Host, Role: s.Role, Reason: s.Reason}.WithoutHookOutput())
		}
	}
	return steps
}

// openBoard starts the page from what earlier processes have left. What cannot be read of that is the first pass's to report.
func openBoard(store *state.Store) *page.Board {
	board := &page.Board{}
	history, _ := store.History()
	for _, pass := range history[max(0, len(history)-page.HistoryLength):] {
		board.Record(pass.WithoutHookOutput())
	}
	if current, err := store.Read(); err == nil {
		showCluster(board, current, nil, nil)
	}
	return board
}

// showCluster lists the state's hosts, with no health, when none was observed. wanted may be nil.
func showCluster(board *page.Board, current *state.State, wanted *spec.Cluster, observed []state.HostResult) {
	cluster := page.Cluster{Phase: current.Cluster.Phase, Paused: current.Cluster.Paused != nil}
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
		cluster.Name, cluster.Version = wanted.Name, wanted.Kubernetes.Version.String()
		for _, entry := range wanted.Hosts {
			labels[entry.Name] = entry.Labels
		}
	}
	if len(observed) == 0 {
		for _, record := range current.Hosts {
			observed = append(observed, state.HostResult{Name: record.Entry.Name, Address: record.Entry.Address, Roles: record.Entry.Roles})
		}
	}
	hosts := make([]page.Host, len(observed))
	for i, host := range observed {
		hosts[i] = page.Host{HostResult: host, Labels: labels[host.Name]}
	}
	board.SetCluster(cluster, hosts)
}
