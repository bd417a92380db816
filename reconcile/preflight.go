package reconcile

import (
	"slices"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// notePreflight keeps what a plan has said of the machines that it claims.
func (p *pass) notePreflight(plan *diff.Plan) {
	claimed := map[string]bool{}
	for _, s := range plan.Steps {
		claimed[s.Host] = claimed[s.Host] || step.Is[*op.Prepare](s)
	}
	for _, notice := range plan.Notices {
		if notice.Code == diff.NoticePreflight && claimed[notice.Host] && !slices.Contains(p.preflight, notice) {
			p.preflight = append(p.preflight, notice)
		}
	}
}

// earlierWarnings are those about hosts that the pass has claimed and kept, and that its last plan does not have.
func (p *pass) earlierWarnings(current *state.State) (warnings []string) {
	for _, notice := range p.preflight {
		if current.Hosts[notice.Host].Claimed && !slices.Contains(p.decision.Last.Notices, notice) {
			warnings = append(warnings, notice.String())
		}
	}
	return warnings
}
