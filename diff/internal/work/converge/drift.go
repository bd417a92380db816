// Package converge compares what is rendered for a host with what the host has, and emits the steps that close
// the gap. When they may run is for its callers to say.
package converge

import (
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/impact"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Drifts compares components with a host, and returns those that differ.
func Drifts(b *graph.Builder, h *world.Host, machine component.Machine, names []component.Name) []component.Drift {
	if len(names) == 0 {
		return nil
	}
	var drifts []component.Drift
	render := b.RendererFor(b.Layout, machine)
	for i, name := range names {
		want, err := render(name)
		if err != nil {
			b.Blocked(h, "configure "+string(name), obstacle.Of(err))
			continue
		}
		if b.Layout.AsInstalled {
			var installed bool
			want, installed = withoutRelease(b, h, want)
			if !installed {
				continue
			}
		}
		if drift := component.Compare(want, h.Seen, b.In.Keys, b.In.Now); drift.Any() {
			if !h.Installed(name) {
				// The rest are missing too, as a rule, and a drift is large.
				drifts = slices.Grow(drifts, len(names)-i)
			}
			drifts = append(drifts, drift)
		}
	}
	return drifts
}

// HostDrifts is Drifts for a host with the roles that it holds.
func HostDrifts(b *graph.Builder, h *world.Host, names ...component.Name) []component.Drift {
	return Drifts(b, h, h.Machine(h.Record.Held()), names)
}

// PermittedDrifts are a member's drifts, but for those that a person or the scope of the pass keeps Keelson from.
func PermittedDrifts(b *graph.Builder, h *world.Host, names []component.Name) []component.Drift {
	return slices.DeleteFunc(HostDrifts(b, h, names...), func(drift component.Drift) bool {
		var limit obstacle.Obstacle
		if drift.Name != component.Routes && drift.Name != component.Identity {
			limit = scope.WorkersOnly(b.World, h.Record.Held()...)
		}
		blocked := b.Blocked(h, "configure "+string(drift.Name), h.OnHold(), h.MaskOn(drift.Name), limit,
			h.BlindRestart(drift))
		if blocked {
			NoteBehind(b, h, drift)
		}
		return blocked
	})
}

// AssumeApplied carries a host's facts past a step that fixes these drifts, and has their binaries fetched.
func AssumeApplied(b *graph.Builder, h *world.Host, drifts []component.Drift) {
	StageBinaries(b, h, drifts)
	b.Settle(h, drifts)
}

// StageBinaries is AssumeApplied for a step that only brings the binaries. It returns the step that fetches them, if
// any are missing.
func StageBinaries(b *graph.Builder, h *world.Host, drifts []component.Drift) (fetch *step.Step) {
	for _, drift := range drifts {
		for _, binary := range drift.Missing {
			if b.Fetch == nil {
				b.Fetch = b.Emit(nil, &step.Step{
					Op:     &op.Fetch{},
					Reason: "get the binaries that hosts lack, and check their checksums",
					Work:   state.WorkFetch,
				})
			}
			fetching := b.Fetch.Op.(*op.Fetch)
			wanted := op.Binary{Binary: binary, Arch: h.Seen.System.Arch}
			if !slices.Contains(fetching.Binaries, wanted) {
				fetching.Binaries = append(fetching.Binaries, wanted)
			}
			h.Editable().Binaries[binary.Path()], fetch = true, b.Fetch
		}
	}
	return fetch
}

// Unfetched is an obstacle to drifts that lack a binary, while fetching backs off.
func Unfetched(b *graph.Builder, drifts []component.Drift) obstacle.Obstacle {
	if slices.ContainsFunc(drifts, func(d component.Drift) bool { return len(d.Missing) > 0 }) {
		return b.ClusterFailed(state.WorkFetch)
	}
	return obstacle.Obstacle{}
}

// Apply emits a step that puts drifts right.
func Apply(b *graph.Builder, h *world.Host, s *step.Step, drifts []component.Drift, needs ...*step.Step) *step.Step {
	var reasons []string
	for _, drift := range drifts {
		// The marker's two copies have one name.
		drift.Reasons = slices.Compact(slices.Clone(drift.Reasons))
		reasons = append(reasons, drift.Reason())
	}
	if s.Reason == "" {
		s.Reason = strings.Join(reasons, "; ")
	}
	return b.EmitFix(h, s, drifts, append(slices.Clip(needs), StageBinaries(b, h, drifts))...)
}

// Change is the operation that puts drifts right.
func Change(drifts []component.Drift) *op.Configure {
	change := &op.Configure{}
	for _, drift := range drifts {
		change.Components = append(change.Components, drift.Name)
		change.Inputs = append(change.Inputs, drift.Digest())
		change.Restarts = change.Restarts || drift.Interrupts()
		if impact.Restarts(drift) {
			change.Restarted = append(change.Restarted, drift.Name)
		}
	}
	return change
}

// MemberStep puts etcd's drifts right. Its member may have moved.
func MemberStep(b *graph.Builder, h *world.Host, drifts []component.Drift, work state.Work, runs bool) *step.Step {
	change := Change(drifts)
	change.StopsMember, change.Readdress = runs, b.Moved(h)
	change.RevivesMember = !runs && slices.ContainsFunc(drifts, func(d component.Drift) bool { return d.Restart })
	return &step.Step{Op: change, Target: op.Target{Role: spec.RoleEtcd}, Work: work}
}

// Changed reports whether the desired state has moved, rather than only the host.
func Changed(drifts []component.Drift) bool {
	return slices.ContainsFunc(drifts, func(d component.Drift) bool { return d.Changed })
}

// Provisions lists the packages and images that a host with these roles lacks, and counts them as brought.
// It leaves out the packages that come later.
func Provisions(b *graph.Builder, h *world.Host, machine component.Machine, later ...string) []string {
	lacking := slices.DeleteFunc(component.MissingPackages(b.Spec, machine, h.Seen), func(name string) bool {
		return slices.Contains(later, name)
	})
	if len(lacking) > 0 {
		component.SettlePackages(b.Spec, machine, h.Editable(), later...)
		lacking = []string{"install " + strings.Join(lacking, ", ")}
	}
	offer, asked := b.In.Seen.Images[h.Seen.System.Arch]
	images, known := offer.Get()
	if asked && !known && !machine.AgentVersion.IsZero() {
		b.Blocked(nil, "check images",
			obstacle.WaitingFor("those on offer for %s are unknown (%s)", h.Seen.System.Arch, offer.Why()))
	}
	if !machine.AgentVersion.IsZero() && slices.ContainsFunc(images, func(sum string) bool {
		return !h.Seen.Images[sum]
	}) {
		for _, sum := range images {
			h.Editable().Images[sum] = true
		}
		lacking = append(lacking, "import images")
	}
	return lacking
}

// NoteBehind remembers a host that may still use servers that are about to leave.
func NoteBehind(b *graph.Builder, h *world.Host, drifts ...component.Drift) {
	for _, drift := range drifts {
		switch {
		case !drift.Changed || h.Wanted == nil:
		case drift.Name == component.Proxy || drift.Name == component.LoadBalancer:
			b.Behind[spec.RoleControlPlane] = h.Name()
		case drift.Name == component.APIServer:
			b.Behind[spec.RoleEtcd] = h.Name()
		}
	}
}

// withoutRelease takes out of a component what only this release would change, and holds that.
// It reports whether anything is left to compare.
func withoutRelease(b *graph.Builder, h *world.Host, want component.Component) (_ component.Component, installed bool) {
	kept, differs := want.AsInstalled(h.Seen)
	installed = want.Name == component.Identity || h.Installed(want.Name)
	if differs || !installed {
		b.Blocked(h, "configure "+string(want.Name), obstacle.Obstacle{
			Kind:   obstacle.LeftOut,
			Reason: "this release of Keelson changes it, and only repairs are made until a commit can be applied",
		})
	}
	return kept, installed
}
