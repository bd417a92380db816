package graph

import (
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/spec"
)

// CannotStopMember is an obstacle when etcd, or the API, cannot do without the host's member for a while.
func (b *Builder) CannotStopMember(h *world.Host) obstacle.Obstacle {
	if !h.HoldsRole(spec.RoleEtcd) {
		return obstacle.Obstacle{}
	}
	member, _ := b.Member(h)
	err := b.CanRestart(b.Etcd, member.ID)
	if err == nil && b.MayRegainQuorum {
		return b.QuorumMayReturn()
	}
	if err == nil {
		return b.LastAPIThroughMember(h)
	}
	return b.QuorumHazard(h, "restart", err)
}

// QuorumMayReturn is an obstacle to stopping a member that was seen in no quorum, once the plan has started others.
func (b *Builder) QuorumMayReturn() obstacle.Obstacle {
	if !b.MayRegainQuorum {
		return obstacle.Obstacle{}
	}
	return obstacle.WaitingFor("the members that start now may bring quorum back")
}

// QuorumHazard is an obstacle that the guards also hear of.
func (b *Builder) QuorumHazard(h *world.Host, verb string, err error) obstacle.Obstacle {
	if err != nil {
		b.Hazards.Quorum = append(b.Hazards.Quorum, guard.Hazard{Verb: verb, Host: h.Name(), Cause: err.Error()})
	}
	return obstacle.Of(err)
}
