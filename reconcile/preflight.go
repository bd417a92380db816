package reconcile

import (
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// notePreflight keeps what a plan has said of the machines that it claims. Such a warning begins with the host's name.
func (p *pass) notePreflight(plan *diff.Plan) {
	about := map[string][]string{}
	for _, warning := range plan.Warnings {
		name, _, _ := strings.Cut(warning, ": ")
		about[name] = append(about[name], warning)
	}
	if p.preflight == nil {
		p.preflight = map[string][]string{}
	}
	for _, s := range plan.Steps {
		if step.Is[*op.Prepare](s) && about[s.Host] != nil {
			p.preflight[s.Host] = about[s.Host]
		}
	}
}

// earlierWarnings are those about hosts that the pass has claimed and kept, and that its last plan does not have.
func (p *pass) earlierWarnings(current *state.State) (warnings []string) {
	said := map[string]bool{}
	for _, warning := range p.last.Warnings {
		said[warning] = true
	}
	for _, name := range slices.Sorted(maps.Keys(p.preflight)) {
		for _, warning := range p.preflight[name] {
			if current.Hosts[name].Claimed && !said[warning] {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}
