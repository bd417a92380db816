// Package step is the unit of work that the planner hands to the executor: an operation, with its target,
// its place in the plan and its hooks. It does no I/O and reads no clock.
package step

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Step is one piece of a plan.
type Step struct {
	op.Target
	Op     op.Op
	Reason string
	// Objects lists what it does to add-ons' objects, for those who read the plan.
	Objects []ObjectChange
	// Needs are the steps that must succeed first. When one fails, this step is
	// skipped, and the next plan finds another way or holds the work.
	Needs []*Step
	// Work is what backs off when the step fails.
	Work state.Work
	// NotAfter, if set, is when the maintenance window closes. From then on the step is skipped.
	NotAfter time.Time
	// Yields is set on a step that begins the change of a host, and so can be left for a newer commit to decide.
	Yields bool
	// Hooks for Pre run before the operation, and for Post after it.
	Pre, Post []spec.Event
}

// ObjectChange is what a step does to one object.
type ObjectChange struct {
	Sign op.Sign
	state.ObjectID
	// Note says more, where the sign alone would mislead.
	Note string
}

// Action names the step's operation.
func (s *Step) Action() op.Action { return s.Op.Action(s.Target) }

// Effects are those of the step's operation.
func (s *Step) Effects() op.Effects { return s.Op.Effects(s.Target) }

// Key tells a step from other work, across plans. The same key again means that the work has not held.
func (s *Step) Key() string {
	key := fmt.Sprintf("%T %s %s %s %s", s.Op, s, s.Work, s.Roles, s.Op.Key())
	if s.Layout != nil && s.Layout.Keys != nil {
		key += fmt.Sprint(" ", s.Layout.Keys.Generation)
	}
	return key
}

// Hidden reports whether users never see the step.
func (s *Step) Hidden() bool { return s.Action() == op.ActionGate }

// Is reports whether a step has this type of operation.
func Is[Op op.Op](s *Step) bool {
	_, is := s.Op.(Op)
	return is
}

// String names the step, as in "add etcd on cp-1".
func (s *Step) String() string {
	name := strings.TrimSpace(string(s.Action()) + " " + string(s.Role))
	switch {
	case s.Host == "":
		return name
	case s.Role == "":
		return name + " " + s.Host
	}
	return name + " on " + s.Host
}

// Hooks lists the hooks that run for these events of the step, in order.
func (s *Step) Hooks(events []spec.Event) []spec.Hook {
	var hooks []spec.Hook
	for _, event := range events {
		for _, hook := range s.Layout.Spec.Hooks {
			if hook.Matches(event, s.Roles) {
				hooks = append(hooks, hook)
			}
		}
	}
	return hooks
}

// Begin is the intent that must be on disk before the step touches anything.
func (s *Step) Begin(current *state.State) state.Change { return s.Op.Begin(s.Target, current) }

// Done is the outcome of the step's success.
func (s *Step) Done(current *state.State, now time.Time) state.Change {
	return s.Op.Done(s.Target, current, now)
}

// Fail is the outcome of the step's failure.
func (s *Step) Fail(current *state.State, cause string, now time.Time) state.Change {
	cluster := current.Cluster
	if finish, is := s.Op.(*op.FinishCleanup); is {
		cluster.Cleanups = slices.Clone(cluster.Cleanups)
		if i := slices.IndexFunc(cluster.Cleanups, finish.Cleanup.Same); i >= 0 {
			cluster.Cleanups[i].Failures = cluster.Cleanups[i].Failures.With(s.Work, cause, now)
		}
		return state.Change{Cluster: &cluster}
	}
	host, known := current.Hosts[s.Host]
	clusterWide := []state.Work{state.WorkRestore, state.WorkStorage, state.WorkPurge, state.WorkEtcd}
	if !known || slices.Contains(clusterWide, s.Work) {
		cluster.Failures = cluster.Failures.With(s.Work, cause, now)
		return state.Change{Cluster: &cluster}
	}
	host.Failures = host.Failures.With(s.Work, cause, now)
	if s.Work == state.WorkJoin {
		for _, role := range host.Held() {
			if status := host.Roles[role]; status != state.Active && status != state.Leaving {
				host = host.With(role, state.Aborted)
			}
		}
	}
	stage := host.Takeover.Stage
	if s.Work == state.WorkRollout && (stage == state.Swapping || stage == state.Swapped) {
		host.Takeover.Stage = state.Returning
		host.Takeover.WentBack = true
	}
	if Is[*op.Reboot](s) {
		host.RebootFrom = ""
	}
	return state.Change{Hosts: map[string]*state.Host{s.Host: &host}}
}
