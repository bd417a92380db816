package diff

import (
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// adoptDigest renames a commit that the first release accepted under another digest, so that nothing
// takes it for a new one: its approval stands, and a creation goes on.
func (p *planner) adoptDigest() {
	before, digest := p.in.State, p.in.Target.Digest
	if before.Accepted == nil || before.Accepted.Render != 0 || before.Accepted.Digest == digest {
		return
	}
	former := p.in.Target.FirstDigest()
	if before.Accepted.Digest != former {
		return
	}
	accepted := *before.Accepted
	accepted.Digest = digest
	renamed := state.Change{Accepted: &accepted}
	if before.Completed != nil && before.Completed.Digest == former {
		completed := *before.Completed
		completed.Digest = digest
		renamed.Completed = &completed
	}
	if cluster := before.Cluster; cluster.Approval != nil && cluster.Approval.Target == former {
		approval := *cluster.Approval
		approval.Target = digest
		cluster.Approval = &approval
		renamed.Cluster = &cluster
	}
	p.plan.Intent = renamed
	p.rewind()
	p.in.State = editableCopy(p.state)
}

// newRelease reports whether this release has yet to be accepted, as a commit must be.
func (p *planner) newRelease() bool {
	accepted := p.in.State.Accepted
	return accepted != nil && accepted.Render != component.RenderVersion
}

// asInstalled reports whether repairs must do without what this release would change on hosts.
func (p *planner) asInstalled() bool {
	cluster := p.in.State.Cluster
	return p.in.RepairOnly && p.newRelease() && cluster.Phase == state.Running && cluster.Restore == nil
}

// withoutRelease takes out of a component what only this release would change, and holds that.
// It reports whether anything is left to compare.
func (p *planner) withoutRelease(h *host, want component.Component) (_ component.Component, installed bool) {
	kept, differs := want.AsInstalled(h.seen)
	installed = want.Name == component.Identity || h.installed(want.Name)
	if differs || !installed {
		p.blocked(h, "configure "+string(want.Name), obstacle{LeftOut,
			"this release of Keelson changes it, and only repairs are made until a commit can be applied"})
	}
	return kept, installed
}
