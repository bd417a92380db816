package diff

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/state"
)

// PlanFrom previews the input's target against the cluster that base would have created. With no base, there is no
// cluster yet. The input needs no State and no observation, since both are made up.
func PlanFrom(base *bundle.Bundle, in Input) *Plan {
	if plan, idle := planUnchanged(base, in); idle {
		return plan
	}
	return planInFull(base, in)
}

func planInFull(base *bundle.Bundle, in Input) *Plan {
	in.State, in.Preview = state.Empty(), true
	if base != nil {
		in.State = StateOf(base, in.Keys, in.Now)
	}
	in.Seen = Assume(in.State, base, in.Target.Spec, in.Keys, in.Now)
	// Only a commit that is marked as unusable makes it fail.
	decision, _ := Decide(Situation{Input: in, Followed: Commit{Bundle: in.Target}})
	// A state that is made up is never stored.
	decision.Proposed.Intent = state.Change{}
	return decision.Proposed
}

// planUnchanged plans two commits that say the same without their twins. The planner and the guards run as ever, so
// they need no rules for this. Their plan stands for the whole cluster's only if nothing in it could name or count
// workers.
func planUnchanged(base *bundle.Bundle, in Input) (_ *Plan, idle bool) {
	if base == nil || base.Digest != in.Target.Digest {
		return nil, false
	}
	whole := in.Target.Spec
	alike := findTwins(whole)
	in.Target = alike.dropFrom(in.Target)
	if len(alike) == 0 || !slices.Equal(in.Target.Spec.Warnings(), whole.Warnings()) {
		return nil, false
	}
	plan := planInFull(alike.dropFrom(base), in)
	if !isIdle(plan) {
		return nil, false
	}
	plan.Hosts = alike.addTo(plan.Hosts, whole)
	return plan, true
}

// isIdle reports whether a plan has nothing but warnings of the file and of etcd, and hosts that are well.
func isIdle(plan *Plan) bool {
	ofHosts := func(notice Notice) bool {
		return notice.Host != "" || notice.Code != graph.NoticeFile && notice.Code != graph.NoticeEtcd
	}
	unwell := func(host state.HostResult) bool {
		return host.Result != state.HostReady && host.Result != state.HostHeld
	}
	work := len(plan.Steps) + len(plan.Held) + len(plan.Refusals) + len(plan.Disturbed) + len(plan.Unplanned)
	return work == 0 && plan.Problem == "" && !slices.ContainsFunc(plan.Notices, ofHosts) &&
		!slices.ContainsFunc(plan.Hosts, unwell)
}
