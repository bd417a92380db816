package membership

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// admit picks the hosts that can join now, and holds the others.
func admit(b *graph.Builder, hosts []*world.Host) []*Joiner {
	var joiners []*Joiner
	unfit := checkMachines(b, hosts)
	for _, h := range hosts {
		roles := b.Lacks(h)
		if b.Blocked(h, "add "+world.RoleList(roles), append(cannotJoin(b, h, roles), unfit[h])...) {
			continue
		}
		h.Joins = roles
		joiners = append(joiners, &Joiner{Host: h, reason: joinReason(h)})
	}
	// What a role rests on may itself be among the joiners, so these checks come after.
	if b.State.Cluster.Phase == state.Creating {
		joiners = holdJoiners(b, joiners, cannotBootstrap(b, joiners), func(*Joiner) bool { return true })
	} else if !slices.ContainsFunc(joiners, joinsAs(spec.RoleEtcd)) {
		joiners = holdJoiners(b, joiners, obstacle.Of(quorum.Present(b.Etcd)), joinsAs(spec.RoleControlPlane))
	}
	if !b.API && !slices.ContainsFunc(joiners, joinsAs(spec.RoleControlPlane)) {
		joiners = holdJoiners(b, joiners, obstacle.WaitingFor("no API server answers"), func(j *Joiner) bool {
			return spec.IsNode(j.Joins)
		})
	}
	return joiners
}

func joinsAs(role spec.Role) func(*Joiner) bool {
	return func(j *Joiner) bool { return slices.Contains(j.Joins, role) }
}

func holdJoiners(b *graph.Builder, joiners []*Joiner, why obstacle.Obstacle, concerned func(*Joiner) bool) []*Joiner {
	return slices.DeleteFunc(joiners, func(j *Joiner) bool {
		held := concerned(j) && b.Blocked(j.Host, "add "+world.RoleList(j.Joins), why)
		if held {
			j.Joins = nil
		}
		return held
	})
}

// cannotJoin lists what could stand in a host's way. The first that is set counts.
func cannotJoin(b *graph.Builder, h *world.Host, roles []spec.Role) []obstacle.Obstacle {
	obstacles := []obstacle.Obstacle{
		h.OnHold(),
		scope.OutOfScope(b.World, roles...),
		h.CannotBeClaimed(),
		b.Failed(h, state.WorkJoin),
		b.Failed(h, state.WorkRemove),
		h.Masked(),
	}
	if h.Presence != world.Blank && h.Presence != world.Ours {
		return append(obstacles, h.OutOfReach())
	}
	obstacles = append(obstacles, b.ClusterFailed(state.WorkFetch))
	if spec.IsNode(roles) && b.Spec.Network.Plugin == spec.PluginRouted && !h.PodCIDR.IsValid() {
		obstacles = append(obstacles,
			obstacle.WaitingFor("every pod CIDR of %s is in use; remove a Node first", b.Spec.Network.PodCIDR))
	}
	if b.State.Cluster.Phase == state.Creating {
		obstacles = append(obstacles, b.ClusterFailed(state.WorkNetwork))
	}
	if slices.Contains(roles, spec.RoleEtcd) && b.State.Cluster.Phase != state.Creating && h.OnHold().Kind == "" {
		obstacles = append(obstacles, cannotAddMember(b, h))
	}
	if slices.Contains(roles, spec.RoleControlPlane) && h.Active(spec.RoleEtcd) && b.API && b.Etcd.HasQuorum() {
		obstacles = append(obstacles, b.MemberDown(h))
	}
	return obstacles
}

func cannotAddMember(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	member, listed := b.Member(h)
	switch {
	case b.LostData(h) && b.Etcd.HasQuorum():
		return obstacle.WaitingFor("its old member has yet to be removed")
	case h.Recorded.Roles[spec.RoleEtcd] != "" && !h.Seen.EtcdData && b.Etcd.HasQuorum() && !b.In.Seen.Etcd.HasQuorum():
		return obstacle.WaitingFor("etcd has yet to say whether it has a member from before")
	case listed && !member.Learner && !b.LostData(h):
		// It votes already, and only has to start.
		return obstacle.Obstacle{}
	}
	if failure := b.ClusterFailed(state.WorkSnapshot); failure.Kind != "" {
		return failure
	}
	err := b.CanAdd(withInitialMembers(b), facts.PeerURL(h.Entry.InternalAddress))
	if err != nil && !b.Etcd.HasQuorum() {
		b.QuorumHazard(h, "add", err)
		return obstacle.WaitingFor("%v; %s", err, quorum.Advice(b.Etcd.Quorum))
	}
	return obstacle.Of(err)
}

// withInitialMembers is etcd once the members that this plan starts are up.
func withInitialMembers(b *graph.Builder) facts.Etcd {
	etcd := b.Etcd
	etcd.Members = slices.Clone(etcd.Members)
	for _, h := range b.Plane {
		if member, listed := b.Member(h); listed && slices.Contains(h.Joins, spec.RoleEtcd) {
			i := slices.Index(etcd.Members, member)
			etcd.Members[i].Healthy, etcd.Members[i].Learner = true, false
		}
	}
	return etcd
}

// cannotBootstrap is an obstacle to a creation while too few of etcd's first members can start.
func cannotBootstrap(b *graph.Builder, joiners []*Joiner) obstacle.Obstacle {
	able := 0
	for _, j := range joiners {
		if joinsAs(spec.RoleEtcd)(j) {
			able++
		}
	}
	for _, h := range b.Plane {
		if h.Wants(spec.RoleEtcd) && !h.Record.Claimed && len(h.Joins) == 0 {
			// etcd would list a member that the state has no record of.
			return obstacle.WaitingFor("%s, one of etcd's first members, has yet to be claimed", h.Name())
		}
		if h.Active(spec.RoleEtcd) && h.Presence == world.Ours && !h.Down(component.Etcd) {
			able++
		}
	}
	if initialMembers := len(b.State.Cluster.InitialCluster); able < quorum.Of(initialMembers) {
		return obstacle.WaitingFor("only %d of etcd's %d first members can start", able, initialMembers)
	}
	return obstacle.Obstacle{}
}

func joinReason(h *world.Host) string {
	unfinished := func(role spec.Role) bool { return h.HoldsRole(role) && !h.Active(role) }
	switch {
	case h.Predecessor != nil:
		return "it takes the place of " + h.Predecessor.Name() + " at " + h.Predecessor.Entry.Address
	case h.Recorded.Claimed && h.Presence == world.Blank:
		return "the machine is blank, and joins afresh"
	case slices.ContainsFunc(h.Joins, unfinished):
		return "its join was not finished"
	case h.Recorded.Roles[spec.RoleEtcd] != "" && slices.Equal(h.Joins, []spec.Role{spec.RoleEtcd}):
		return "it is no longer a member of etcd"
	case h.Recorded.Claimed:
		return "the commit gives it this role"
	}
	return "the commit adds this host"
}
