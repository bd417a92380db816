package diff

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/work/configure"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

// renewals is the plan for a cluster that must not be changed, as during a pause.
// It only keeps certificates from running out, and has no intent.
func renewals(in Input) *Plan {
	p := graph.New(in)
	if p.State.Cluster.Phase != state.Running || p.State.Cluster.Restore != nil {
		return p.Plan
	}
	if in.Retry {
		p.EndBackOffs()
	}
	world.Survey(p.World)
	converge.Relayout(p)
	configure.Renew(p, pki.LastRenewalTime)
	p.Plan.Intent = state.Change{}
	return p.Plan
}
