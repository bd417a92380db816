package addons

import (
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/redact"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// relapseLimit is how long an add-on that has worked gets to work again, as after a drain.
const relapseLimit = time.Minute

// Builtin plans Keelson's own objects, once a plan.
func Builtin(b *graph.Builder) *step.Step {
	if b.BuiltinPlanned || b.Nodes == nil {
		return nil
	}
	b.BuiltinPlanned = true
	s := newSurvey(b)
	s.holdUnreadable(s.units[builtin])
	applied, _ := s.applyObjects(s.units[builtin], obstacle.Obstacle{}, b.Chain)
	return applied
}

// progress is how far a plan takes one add-on.
type progress struct {
	// applied and ready are nil where nothing is to be done for that.
	applied, ready *step.Step
	// stuck is set when it will not be ready.
	stuck bool
}

// Apply plans the commit's add-ons side by side, each after those that it needs, and then those that have left.
func Apply(b *graph.Builder) Plugin {
	Builtin(b)
	if b.Nodes == nil {
		return Plugin{}
	}
	s := newSurvey(b)
	if slices.ContainsFunc(b.Hosts, b.OnWrongPlugin) {
		return s.applyInMove()
	}
	s.apply()
	return Plugin{}
}

func (s *survey) apply() map[string]progress {
	b := s.Builder
	done := map[string]progress{}
	var ends, applies []*step.Step
	for _, u := range s.inOrder() {
		needs, waiting := []*step.Step{b.Chain}, obstacle.Obstacle{}
		for _, name := range u.DependsOn {
			needs = append(needs, done[name].ready)
			if done[name].stuck {
				waiting = obstacle.WaitingFor("it depends on the add-on %s, which is not ready", name)
			}
		}
		for _, provider := range s.providers(u) {
			needs = append(needs, done[provider.Name].applied)
		}
		own := s.bringUp(u, waiting, b.Gate(needs...))
		done[u.Name], ends = own, append(ends, own.ready)
		if u.chart == nil {
			applies = append(applies, own.applied)
		}
	}
	s.takeDown(b.Gate(append(applies, b.Chain)...), done)
	b.AddonsReady = b.Gate(ends...)
	return done
}

func (s *survey) bringUp(u *unit, waiting obstacle.Obstacle, after *step.Step) (p progress) {
	s.holdUnreadable(u)
	if s.In.Preview {
		for _, unseen := range s.In.Target.Unseen {
			if unseen.Addon == u.Name {
				s.Plan.Warn(graph.NoticeFile, "", "add-on "+u.Name+" is not fully checked: "+unseen.Reason)
			}
		}
	}
	if u.chart != nil {
		p.applied, p.stuck = s.applyRelease(u, waiting, after)
	} else {
		p.applied, p.stuck = s.applyObjects(u, waiting, after)
	}
	p.ready = p.applied
	if p.stuck || !u.Waits() {
		return p
	}
	if waited, stuck := s.awaitReadiness(u, p.applied, after); waited != nil || stuck {
		p.ready, p.stuck = waited, stuck
	}
	return p
}

// awaitReadiness waits after a change. An add-on that has used up its time is only reported until it looks ready, or it
// would hold up every pass.
func (s *survey) awaitReadiness(u *unit, applied, after *step.Step) (waited *step.Step, stuck bool) {
	work, unready := state.WorkOnReadiness(u.Name), s.unready(u)
	_, failed := s.State.Cluster.Failures[work]
	wait := &op.AwaitAddon{Name: u.Name, Timeout: u.timeout()}
	changed := applied != nil && slices.ContainsFunc(applied.Objects, func(change step.ObjectChange) bool {
		return change.Sign != op.Removes && addon.HasReadiness(change.ObjectID)
	})
	switch completed := s.State.Completed; {
	case applied != nil && step.Is[*op.Deploy](applied):
		return nil, false
	case changed, applied != nil && unready != "":
	case unready == "" && !failed:
		return nil, false
	case unready != "" && failed:
		s.Due[graph.WorkItem{Work: work}] = true
		return nil, s.Blocked(nil, "wait for "+u.title(), scope.Unrequested(s.World),
			obstacle.Obstacle{Kind: obstacle.Failed, Reason: unready})
	case s.Blocked(nil, "wait for "+u.title(), scope.OutOfScope(s.World), s.ClusterFailed(work)):
		return nil, true
	case failed || completed != nil && completed.Digest == s.In.Target.Digest:
		wait.Timeout = min(wait.Timeout, relapseLimit)
	}
	return s.Emit(nil, &step.Step{Op: wait, Work: work, Reason: "for " + u.title() + " to be ready"}, applied, after),
		false
}

// unready names the first of the unit's objects that is not ready, with the reason.
func (s *survey) unready(u *unit) string {
	for _, entry := range u.entries {
		_, wanted := s.owner[entry.ObjectID]
		live, exists := s.live(entry)
		if !exists && entry.Failed {
			live.Unready = "it has failed, and expired; an edit makes it run again"
		}
		if live.Unready != "" && u.locked() {
			live.Unready = "the reason is withheld, since it may quote an encrypted value"
		}
		if live.Unready != "" && (wanted || entry.Release != "") {
			return redact.Values(entry.String()+" is not ready: "+live.Unready, s.In.Target.Decrypted)
		}
	}
	return ""
}

// held records why no step for the unit can run now.
func (s *survey) held(u *unit, more ...obstacle.Obstacle) bool {
	obstacles := []obstacle.Obstacle{scope.OutOfScope(s.World), scope.NoWrites(s.World), s.ClusterFailed(u.work())}
	obstacles = append(obstacles, u.heldBy)
	// No guard judges a plan of repairs.
	if s.In.RepairOnly && len(s.losses(u)) > 0 {
		obstacles = append(obstacles, obstacle.OnlyRepairs())
	}
	verb := "apply "
	if !u.listed {
		verb = "remove "
	}
	return s.Blocked(nil, verb+u.title(), append(obstacles, more...)...)
}

// holdUnreadable names the first few objects that cannot be read.
func (s *survey) holdUnreadable(u *unit) {
	const named = 10
	count := 0
	for _, entry := range u.entries {
		if why := s.unreadable(entry.ObjectID); why != "" {
			count++
			if count <= named {
				s.Blocked(nil, "check add-on "+entry.Addon, obstacle.WaitingFor("%s cannot be read: %s", entry, why))
			}
		}
	}
	if count > named {
		s.Blocked(nil, "check "+u.title(),
			obstacle.WaitingFor("%s cannot be read either", world.Count(count-named, "more object")))
	}
}

// emit gives the step a reason that goes on to name what it deletes.
func (s *survey) emit(u *unit, o op.Op, reason string, changes []step.ObjectChange, needs ...*step.Step) *step.Step {
	const named = 5
	var reasons, deleted []string
	if reason != "" {
		reasons = append(reasons, reason)
	}
	for _, change := range changes {
		if change.Sign == op.Removes {
			deleted = append(deleted, "delete "+change.String())
		}
	}
	if len(deleted) > named {
		deleted = []string{"delete " + world.Count(len(deleted), "object") + " of " + u.title()}
	}
	if work, is := o.(*op.Addons); is {
		created := func(entry state.Object) bool { return entry.Origin != state.Adopted }
		if adopted := slices.DeleteFunc(slices.Clone(work.Prune), created); len(adopted) > 0 {
			reasons = append(reasons, "let go of "+world.Count(len(adopted), "object")+" that others created")
		}
	}
	reasons = append(reasons, deleted...)
	if len(reasons) == 0 {
		reasons = []string{"update the list of objects that Keelson owns, and delete none"}
	}
	if u.Name == builtin {
		changes = nil
	}
	return s.Emit(nil, &step.Step{Op: o, Work: u.work(), Reason: strings.Join(reasons, "; "), Objects: changes},
		append(needs, s.Interceptors)...)
}
