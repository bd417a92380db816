// Package graph builds a plan: it orders steps, holds the work that an obstacle stands in the way of, and
// takes hosts in rolling batches. It knows no kind of work.
package graph

import (
	"slices"

	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/impact"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Builder collects the steps of a plan, and the work that is held.
type Builder struct {
	*world.World
	Plan *Plan

	// Chain is what the next change to the cluster as a whole must wait for.
	Chain *step.Step
	// CephChain is what the next storage host must wait for.
	CephChain *step.Step
	// Joined gathers the joins that the layout counts on.
	Joined *step.Step
	// A plan has at most one of each of these.
	Fetch, Snapshot *step.Step
	BuiltinPlanned  bool
	// Interceptors prunes the webhooks that have left the commit, and AddonsReady gathers the commit's add-ons.
	Interceptors, AddonsReady *step.Step

	// Behind names, by role, a host that could not be pointed at that role's new holders.
	Behind map[spec.Role]string
	// Due holds the work that is planned or backing off; other failures are forgotten.
	Due     map[WorkItem]bool
	Hazards Hazards
	// Evictions holds the pods of the Nodes that are to be drained, for the guards.
	Evictions map[string]guard.Eviction
	// Impact is gathered only for a preview.
	Impact impact.List
	held   map[Hold]bool
	turns  *turns
}

// WorkItem is one kind of work on one host, or with no host, on the cluster.
type WorkItem struct {
	Host string
	Work state.Work
}

// Hazards are changes that were held to keep etcd's quorum or the last API server.
type Hazards struct {
	Quorum []guard.Hazard
	API    []string
}

// New begins an empty plan.
func New(in world.Input) *Builder {
	plan := &Plan{Commit: in.Target.Commit}
	plan.Warn(NoticeFile, "", in.Target.Spec.Warnings()...)
	return &Builder{
		World:  world.New(in),
		Plan:   plan,
		Behind: map[spec.Role]string{}, Due: map[WorkItem]bool{}, held: map[Hold]bool{},
		Evictions: map[string]guard.Eviction{},
	}
}

// Emit adds a step, after the host's earlier ones, and carries the state forward. The host may be nil.
func (b *Builder) Emit(h *world.Host, s *step.Step, needs ...*step.Step) *step.Step {
	return b.EmitFix(h, s, nil, needs...)
}

// EmitFix is Emit for a step that puts drifts right. It also carries the host's facts past those.
func (b *Builder) EmitFix(h *world.Host, s *step.Step, drifts []component.Drift, needs ...*step.Step) *step.Step {
	if s.Layout == nil {
		s.Layout = b.Layout
	}
	if h != nil {
		s.APIServer = b.APIServerFate(h, s.Effects())
		b.Settle(h, drifts)
		s.Host, s.Absent = h.Entry.Name, !mayTouch(h, s)
		if s.Machine.Entry.Name == "" {
			s.Machine = h.Machine(h.Record.Held())
		}
		begins := s.Work == state.WorkRollout && !h.Drained && (s.Effects().Disturbs() || len(s.Pre) > 0)
		s.Yields = begins
		needs = append(slices.Clip(needs), h.Last)
		h.Last = s
	}
	s.Yields = s.Yields || s.Effects().Interruptible()
	for _, need := range needs {
		if need != nil && !slices.Contains(s.Needs, need) {
			s.Needs = append(s.Needs, need)
		}
	}
	if b.In.Preview {
		b.Impact.Add(b.World, impact.Work{On: h, Target: s.Target, Op: s.Op})
	}
	couldUndo := b.State.CanUndo()
	b.State.Apply(s.Begin(b.State))
	if couldUndo && !b.State.CanUndo() {
		b.endsUndo(s)
	}
	b.State.Apply(s.Done(b.State, b.In.Now))
	if h != nil {
		h.Record = b.State.Hosts[h.Entry.Name]
	}
	b.Due[WorkItem{s.Host, s.Work}] = true
	b.Plan.Steps = append(b.Plan.Steps, s)
	return s
}

// Gate stands for all of the steps, so that many can wait for many without an edge for each pair.
func (b *Builder) Gate(steps ...*step.Step) *step.Step {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s *step.Step) bool { return s == nil })
	switch len(steps) {
	case 0:
		return nil
	case 1:
		return steps[0]
	}
	gate := &step.Step{Op: &op.Gate{}, Needs: steps}
	b.Plan.Steps = append(b.Plan.Steps, gate)
	return gate
}

// Await makes later changes wait for these steps too.
func (b *Builder) Await(steps ...*step.Step) {
	b.Chain = b.Gate(append(slices.Clip(steps), b.Chain)...)
}
