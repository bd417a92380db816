package reconcile

import (
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Monitor follows a pass more closely than an Observer does, as the status page needs to. Step is called concurrently.
type Monitor interface {
	Enter(state.Stage)
	SetHead(git.Description)
	// Accept is called before a plan's first step, with the hosts as the plan has found them.
	Accept(plan *diff.Plan, cluster View, hosts []state.HostResult)
	Step(result state.StepResult, detail string)
}

// View is the cluster as a pass has it.
type View struct {
	State *state.State
	// Wanted is the followed commit's cluster file, or nil.
	Wanted *spec.Cluster
}

func (p *pass) view() View {
	view := View{State: p.writer.Snapshot()}
	if p.target != nil {
		view.Wanted = p.target.Spec
	}
	return view
}

// enter begins a stage.
func (p *pass) enter(stage state.Stage) {
	p.clock.begin(stage)
	if p.monitor != nil {
		p.monitor.Enter(stage)
	}
}

func (p *pass) showHead() {
	if p.monitor == nil || p.fetched == "" {
		return
	}
	if head, known := p.source.LastHead(); known {
		p.monitor.SetHead(head)
	}
}

func (p *pass) showPlan(plan *diff.Plan) {
	if p.monitor != nil {
		p.monitor.Accept(plan, p.view(), p.decision.Last.Hosts)
	}
	p.options.Observer.Plan(plan)
}

func (p *pass) progress(result state.StepResult, detail string) {
	if p.monitor != nil {
		p.monitor.Step(result, detail)
	}
	p.options.Observer.Step(result, detail)
}
