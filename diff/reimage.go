package diff

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// midReimage reports whether the host has left etcd on its way to a new image, and so should not join yet.
func (p *planner) midReimage(h *host) bool {
	return slices.Contains(p.acts(h), reimage) && p.nodes[h.name()].OurCordon && p.stopped == "" && h.presence == ours
}

// imageUnproven is an obstacle to wiping more hosts while one has not joined with its image.
// Such a host may have been rolled back, and then no longer counts as a worker that is down.
func (p *planner) imageUnproven() obstacle {
	for _, h := range p.hosts {
		if h.entry.Image != "" && h.predecessor == nil && len(p.lacks(h)) > 0 && !slices.Contains(p.acts(h), reimage) {
			return waiting("%s has not joined with the image %q yet", h.name(), h.entry.Image)
		}
	}
	return obstacle{}
}

func (p *planner) cannotReimage(h *host) []obstacle {
	obstacles := []obstacle{p.clusterFailed(state.WorkFetch), p.clusterFailed(state.WorkSnapshot)}
	if h.holdsRole(spec.RoleEtcd) {
		obstacles = append(obstacles, p.canRemoveMember(h))
		for _, member := range p.etcd.Members {
			if own, _ := p.member(h); !member.Healthy && member.ID != own.ID {
				obstacles = append(obstacles, waiting("it could not join etcd again while %s is down", member.Label()))
			}
		}
	}
	return obstacles
}

func (p *planner) reimage(h *host) {
	if h.holdsRole(spec.RoleEtcd) {
		p.await(h.last)
		p.removeMember(h, "its data goes with the old image", state.WorkRollout)
	}
	p.emit(h, &step.Step{
		Op:     &op.Reimage{BootID: h.seen.BootID},
		Target: op.Target{Roles: h.wanted},
		Reason: fmt.Sprintf("image %q → %q", h.image, h.entry.Image),
		Work:   state.WorkRollout,
		Pre:    []spec.Event{spec.Reimage},
	}, p.chain)
	h.forget(component.All()...)
	clear(h.editable().Binaries)
	h.presence = blank
}
