package diff

import (
	"maps"
	"slices"

	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// planner carries the world forward as it emits steps: state, etcd, nodes and
// each host's facts are what they will be once the steps so far have run.
type planner struct {
	in   Input
	spec *spec.Cluster
	plan *Plan
	// The checks of quorum and the fence are fields, so that a test can break them and see the simulation notice.
	canAdd                func(facts.Etcd, string) error
	canRemove, canRestart func(facts.Etcd, uint64) error
	checkFence            func(*state.State, *spec.Cluster, fence.Machines) []state.Refusal
	// render is a field, so that the simulation can remember its results from plan to plan.
	render func(*component.Layout, component.Name, component.Machine) (component.Component, error)

	state *state.State
	etcd  facts.Etcd
	// nodes is nil while they are unknown; api is set once an API server will answer.
	nodes map[string]facts.Node
	api   bool

	// mayRegainQuorum is set when members start, and those out of reach decide whether that is enough.
	mayRegainQuorum bool

	// hosts are the wanted hosts, then those that leave. plane are those with any role but worker.
	hosts, plane []*host
	layout       *component.Layout
	window       window

	// chain is what the next change to the cluster as a whole must wait for.
	chain *step.Step
	// joined gathers the joins that the layout counts on.
	joined          *step.Step
	fetch, snapshot *step.Step
	addonsPlanned   bool

	// cephChain is what the next storage host must wait for.
	cephChain *step.Step
	// doomed lists the OSDs that are to be purged, by host. cephLeft holds the hosts whose daemons the steps so far take away.
	doomed   map[string][]state.OSD
	cephLeft map[string]bool

	// behind names, by role, a host that could not be pointed at that role's new holders.
	behind map[spec.Role]string
	// stopped names a host whose failure stops every rollout.
	stopped string
	// due holds the work that is planned or backing off; other failures are forgotten.
	due  map[task]bool
	held map[Hold]bool
	// hazards are changes that were held to keep etcd's quorum or the last API server.
	hazards hazards
}

type task struct {
	host string
	work state.Work
}

type hazards struct {
	quorum []guard.Hazard
	api    []string
}

func newPlanner(in Input) *planner {
	p := &planner{
		in: in, spec: in.Target.Spec, state: editableCopy(in.State), etcd: in.Seen.Etcd,
		canAdd: quorum.CanAdd, canRemove: quorum.CanRemove, canRestart: quorum.CanRestart, render: (*component.Layout).Render,
		checkFence: fence.Check,
		nodes:      maps.Clone(in.Seen.Nodes), api: in.Seen.Nodes != nil,
		plan:   &Plan{Commit: in.Target.Commit, Warnings: in.Target.Spec.Warnings()},
		behind: map[spec.Role]string{}, due: map[task]bool{}, held: map[Hold]bool{},
		doomed: map[string][]state.OSD{}, cephLeft: map[string]bool{},
	}
	p.etcd.Members = slices.Clone(p.etcd.Members)
	return p
}

// editableCopy is a state that changes can be applied to.
func editableCopy(original *state.State) *state.State {
	copied := *original
	copied.Hosts = maps.Clone(original.Hosts)
	return &copied
}

// emit adds a step, after the host's earlier ones, and carries the state forward. The host may be nil.
func (p *planner) emit(h *host, s *step.Step, needs ...*step.Step) *step.Step {
	if s.Layout == nil {
		s.Layout = p.layout
	}
	if h != nil {
		s.Host, s.Absent = h.entry.Name, h.presence != ours && !step.Is[*op.Prepare](s)
		if s.Machine.Entry.Name == "" {
			s.Machine = h.machine(h.record.Held())
		}
		needs, h.last = append(slices.Clip(needs), h.last), s
	}
	for _, need := range needs {
		if need != nil && !slices.Contains(s.Needs, need) {
			s.Needs = append(s.Needs, need)
		}
	}
	p.state.Apply(s.Begin(p.state))
	p.state.Apply(s.Done(p.state, p.in.Now))
	if h != nil {
		h.record = p.state.Hosts[h.entry.Name]
	}
	p.due[task{s.Host, s.Work}] = true
	p.plan.Steps = append(p.plan.Steps, s)
	return s
}

// gate stands for all of the steps, so that many can wait for many without an edge for each pair.
func (p *planner) gate(steps ...*step.Step) *step.Step {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s *step.Step) bool { return s == nil })
	switch len(steps) {
	case 0:
		return nil
	case 1:
		return steps[0]
	}
	gate := &step.Step{Op: &op.Gate{}, Needs: steps}
	p.plan.Steps = append(p.plan.Steps, gate)
	return gate
}

// await makes later changes wait for these steps too.
func (p *planner) await(steps ...*step.Step) {
	p.chain = p.gate(append(slices.Clip(steps), p.chain)...)
}
