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
		lasts := notice.Code == diff.NoticePreflight && claimed[notice.Host] || notice.Code == diff.NoticeUndo
		if lasts && !slices.Contains(p.preflight, notice) {
			p.preflight = append(p.preflight, notice)
		}
	}
}

// earlierWarnings are those that the last plan no longer has: about hosts that the pass has claimed and kept, and
// about the end of an adoption's undo.
func (p *pass) earlierWarnings(current *state.State) (warnings []string) {
	for _, notice := range p.preflight {
		holds := current.Hosts[notice.Host].Claimed || notice.Code == diff.NoticeUndo
		if holds && !slices.Contains(p.decision.Last.Notices, notice) {
			warnings = append(warnings, notice.String())
		}
	}
	return warnings
}
