package diff

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// drifts compares components with a host, and returns those that differ.
func (p *planner) drifts(h *host, machine component.Machine, names []component.Name) []component.Drift {
	var drifts []component.Drift
	for i, name := range names {
		want, err := p.render(p.layout, name, machine)
		if err != nil {
			p.blocked(h, "configure "+string(name), waitingOn(err))
			continue
		}
		if p.layout.AsInstalled {
			var installed bool
			if want, installed = p.withoutRelease(h, want); !installed {
				continue
			}
		}
		if drift := component.Compare(want, h.seen, p.in.Keys, p.in.Now); drift.Any() {
			if !h.installed(name) {
				// The rest are missing too, as a rule, and a drift is large.
				drifts = slices.Grow(drifts, len(names)-i)
			}
			drifts = append(drifts, drift)
		}
	}
	return drifts
}

// permittedDrifts are a member's drifts, but for those that a person or the scope of the pass keeps Keelson from.
func (p *planner) permittedDrifts(h *host, names []component.Name) []component.Drift {
	return slices.DeleteFunc(p.drifts(h, h.machine(h.record.Held()), names), func(drift component.Drift) bool {
		var mask, scope obstacle
		if h.seen.Units[drift.Name.Unit()].Masked {
			mask = maskedUnit(drift.Name.Unit())
		}
		if drift.Name != component.Routes && drift.Name != component.Identity {
			scope = p.workersOnly(h.record.Held()...)
		}
		blocked := p.blocked(h, "configure "+string(drift.Name), h.onHold(), mask, scope, h.blindRestart(drift))
		if blocked {
			p.noteBehind(h, drift)
		}
		return blocked
	})
}

// settle carries a host's facts past a step that mends these drifts. It
// returns the step that fetches their binaries, if any are missing.
func (p *planner) settle(h *host, drifts []component.Drift) *step.Step {
	fetch := p.stageBinaries(h, drifts)
	for _, drift := range drifts {
		drift.Settle(h.editable(), p.in.Keys, p.in.Now)
	}
	return fetch
}

// stageBinaries is settle for a step that only brings the binaries.
func (p *planner) stageBinaries(h *host, drifts []component.Drift) (fetch *step.Step) {
	for _, drift := range drifts {
		for _, binary := range drift.Missing {
			if p.fetch == nil {
				p.fetch = p.emit(nil, &step.Step{
					Op:     &op.Fetch{},
					Reason: "get the binaries that hosts lack, and check their checksums",
					Work:   state.WorkFetch,
				})
			}
			fetching := p.fetch.Op.(*op.Fetch)
			if wanted := (op.Binary{Binary: binary, Arch: h.seen.System.Arch}); !slices.Contains(fetching.Binaries, wanted) {
				fetching.Binaries = append(fetching.Binaries, wanted)
			}
			h.editable().Binaries[binary.Path()], fetch = true, p.fetch
		}
	}
	return fetch
}

// unfetched is an obstacle to drifts that lack a binary, while fetching backs off.
func (p *planner) unfetched(drifts []component.Drift) obstacle {
	if slices.ContainsFunc(drifts, func(d component.Drift) bool { return len(d.Missing) > 0 }) {
		return p.clusterFailed(state.WorkFetch)
	}
	return obstacle{}
}

// mend emits a step that puts drifts right.
func (p *planner) mend(h *host, s *step.Step, drifts []component.Drift, needs ...*step.Step) *step.Step {
	var reasons []string
	for _, drift := range drifts {
		// The marker's two copies have one name.
		drift.Reasons = slices.Compact(slices.Clone(drift.Reasons))
		reasons = append(reasons, drift.Reason())
	}
	if s.Reason == "" {
		s.Reason = strings.Join(reasons, "; ")
	}
	return p.emit(h, s, append(slices.Clip(needs), p.settle(h, drifts))...)
}

func namesOf(drifts []component.Drift) (names []component.Name) {
	for _, drift := range drifts {
		names = append(names, drift.Name)
	}
	return names
}

// components lists what a host runs for the roles that it has joined with.
func (p *planner) components(h *host) []component.Name {
	return component.Names(p.spec, h.activeRoles())
}

// only keeps the names that are among those of a group.
func only(names []component.Name, group ...component.Name) []component.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name component.Name) bool { return !slices.Contains(group, name) })
}

// without keeps the names that are not among those of a group.
func without(names []component.Name, group ...component.Name) []component.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name component.Name) bool { return slices.Contains(group, name) })
}

func changed(drifts []component.Drift) bool {
	return slices.ContainsFunc(drifts, func(d component.Drift) bool { return d.Changed })
}

// provisions lists the packages and images that a host with these roles lacks, and counts them as brought.
func (p *planner) provisions(h *host, machine component.Machine) []string {
	lacking := component.MissingPackages(p.spec, machine.Roles, h.seen)
	if len(lacking) > 0 {
		component.SettlePackages(p.spec, machine.Roles, h.editable())
		lacking = []string{"install " + strings.Join(lacking, ", ")}
	}
	offer, asked := p.in.Seen.Images[h.seen.System.Arch]
	images, known := offer.Get()
	if asked && !known && !machine.AgentVersion.IsZero() {
		p.blocked(nil, "check images", waiting("those on offer for %s are unknown (%s)", h.seen.System.Arch, offer.Why()))
	}
	if !machine.AgentVersion.IsZero() && slices.ContainsFunc(images, func(sum string) bool { return !h.seen.Images[sum] }) {
		for _, sum := range images {
			h.editable().Images[sum] = true
		}
		lacking = append(lacking, "import images")
	}
	return lacking
}
