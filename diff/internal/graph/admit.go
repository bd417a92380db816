package graph

import (
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Add emits a step on a host, unless its effects forbid it now. Then it holds the work, and returns nil.
// Steps that disturb go to one host first, and then to as many at once as rollout.maxUnavailable leaves room for.
func (b *Builder) Add(h *world.Host, work string, s *step.Step, needs ...*step.Step) *step.Step {
	obstacles := b.Admission(h, scope.OutOfScope(b.World, h.Record.Held()...))
	effects := s.Effects()
	if effects.StopsMember {
		obstacles = append(obstacles, b.CannotStopMember(h))
	}
	if effects.Disturbs() {
		obstacles = append(obstacles, scope.OutsideWindow(b.World, h), b.OverBudget(h))
	}
	if b.Blocked(h, work, obstacles...) {
		return nil
	}
	if effects.Disturbs() {
		needs = append(slices.Clip(needs), b.TakeTurn(h, s)...)
	}
	return b.Emit(h, s, needs...)
}

// Admission lists what keeps any change from a member. limit is the obstacle of the pass's scope.
func (b *Builder) Admission(h *world.Host, limit obstacle.Obstacle) []obstacle.Obstacle {
	return []obstacle.Obstacle{
		h.OnHold(), limit, h.OutOfReach(), h.Masked(), h.Unchecked(), b.RolloutStopped(h),
		b.Failed(h, state.WorkRepair),
	}
}

// budget is rollout.maxUnavailable, and the workers that count against it already.
type budget struct {
	limit int
	down  map[*world.Host]bool
}

func (b *Builder) countBudget() budget {
	workers, down := 0, map[*world.Host]bool{}
	for _, h := range b.Hosts {
		if !h.Active(spec.RoleWorker) {
			continue
		}
		workers++
		// One that is leaving may be waiting for this very work.
		if b.TakesNoPods(h) && (h.Wants(spec.RoleWorker) || h.Successor != nil) {
			down[h] = true
		}
	}
	return budget{b.Spec.Rollout.MaxUnavailable.Of(workers), down}
}

// exceededBy is an obstacle to taking down a worker that is up. What is down already is never budgeted.
func (u budget) exceededBy(h *world.Host) obstacle.Obstacle {
	if !h.Active(spec.RoleWorker) || u.down[h] || len(u.down) < u.limit {
		return obstacle.Obstacle{}
	}
	return obstacle.WaitingFor("rollout.maxUnavailable is %d, with %s down already",
		u.limit, world.Count(len(u.down), "worker"))
}

// turns orders the steps that disturb hosts without a drain.
type turns struct {
	budget
	// batch holds the steps that run side by side, after those that before stands for.
	batch  []*step.Step
	before *step.Step
	// full is set when no more may join the batch.
	full bool
}

func (b *Builder) currentTurns() *turns {
	if b.turns == nil {
		b.turns = &turns{budget: b.countBudget()}
	}
	return b.turns
}

// OverBudget is an obstacle to disturbing a worker while too many are unavailable.
func (b *Builder) OverBudget(h *world.Host) obstacle.Obstacle { return b.currentTurns().exceededBy(h) }

// TakeTurn gives what a step that disturbs must wait for. The first goes alone, as does each on a host with other roles
// than worker.
func (b *Builder) TakeTurn(h *world.Host, s *step.Step) []*step.Step {
	t := b.currentTurns()
	alone := t.before == nil && len(t.batch) == 0 || world.InPlane(h.AllRoles())
	if len(t.batch) > 0 && (alone || t.full) {
		t.before, t.batch = b.Gate(t.batch...), nil
	}
	t.batch = append(t.batch, s)
	t.full = alone || len(t.batch) >= t.limit-len(t.down)
	return []*step.Step{t.before, b.Chain}
}

// EndTurns makes later changes wait for all that have taken a turn. The next begins with one host again.
func (b *Builder) EndTurns() {
	if b.turns != nil {
		b.Await(b.turns.batch...)
	}
	b.turns = nil
}
