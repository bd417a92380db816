package configure

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Revive starts what is down, on all hosts at once: nothing that is down can be made worse.
func Revive(b *graph.Builder) {
	members := etcdcare.FreeSpace(b, b.Gate(reviveMembers(b, b.Plane)...))
	converge.Repoint(b)
	var revived []*step.Step
	for _, h := range b.Hosts {
		if h.Presence != world.Ours {
			continue
		}
		names := slices.DeleteFunc(world.Without(b.Components(h), component.Etcd), func(name component.Name) bool {
			return !h.Down(name) || h.AwaitsFirstSysctls(name)
		})
		if len(names) == 0 {
			continue
		}
		if b.Nodes == nil {
			// It is healthy only once it has read from the API, so it follows the control plane.
			names = world.Without(names, component.KubeProxy)
		}
		plane := world.Only(names, component.OfRole(spec.RoleControlPlane)...)
		revived = append(revived, reviveComponents(b, h, world.Without(names, plane...), nil))
		if len(plane) == 0 || b.Blocked(h, "start the control plane", obstacle.Of(quorum.Present(b.Etcd))) {
			continue
		}
		// Its member may yet join afresh in this plan. All then starts the API server, or else holds that.
		// One that works without its member uses the others, and the controllers beside it need no more.
		if b.OwnMemberDown(h).Kind == "" || !h.Down(component.APIServer) {
			revived = append(revived, reviveComponents(b, h, plane, members))
			b.API = b.API || b.ServesAPI(h)
		}
	}
	b.Await(append(revived, members)...)
}

func reviveComponents(b *graph.Builder, h *world.Host, names []component.Name, after *step.Step) *step.Step {
	drifts := converge.PermittedDrifts(b, h, names)
	if len(drifts) == 0 || b.Blocked(h, "repair", b.Failed(h, state.WorkRepair), converge.Unfetched(b, drifts)) {
		return nil
	}
	return converge.Apply(b, h, &step.Step{Op: converge.Change(drifts), Work: state.WorkRepair}, drifts, after)
}

func reviveMembers(b *graph.Builder, hosts []*world.Host) (steps []*step.Step) {
	// Without a list of members, those that the state knows stand in for it.
	guessed := len(b.Etcd.Members) == 0
	var revived []*world.Host
	missing := missingForQuorum(b)
	for _, h := range hosts {
		member, listed := b.Member(h)
		if h.Presence != world.Ours || !h.HoldsRole(spec.RoleEtcd) || !h.Seen.EtcdData ||
			!h.Installed(component.Etcd) ||
			member.Learner || !listed && !guessed || member.Healthy && !h.Down(component.Etcd) {
			continue
		}
		drifts := converge.PermittedDrifts(b, h, []component.Name{component.Etcd})
		// Without quorum every member looks ill. One that runs is left running, for the others to come back to.
		unproven := !b.Etcd.HasQuorum() || member.Unknown
		if len(drifts) == 0 || unproven && drifts[0].Running && !expired(b, h, drifts[0]) ||
			b.Blocked(h, "repair", b.Failed(h, state.WorkRepair), converge.Unfetched(b, drifts)) {
			continue
		}
		s := converge.MemberStep(b, h, drifts, state.WorkRepair, false)
		var first []*step.Step
		if len(steps) >= missing {
			first = steps[:missing]
		}
		steps = append(steps, converge.Apply(b, h, s, drifts, first...))
		revived = append(revived, h)
	}
	for _, h := range revived {
		if !guessed {
			b.MemberUp(h)
		}
	}
	if len(revived) > 0 && !b.Etcd.HasQuorum() {
		regainQuorum(b)
		b.MayRegainQuorum = !b.Etcd.HasQuorum()
	}
	return steps
}

// missingForQuorum counts the members that must start for those that run to have quorum, if any run and lack it.
// Only so many start at first. More could elect one of themselves, and their disks may be older than a running
// member's.
func missingForQuorum(b *graph.Builder) int {
	voters := voters(b)
	running := len(runningOf(voters))
	if b.Etcd.HasQuorum() || running == 0 {
		return 0
	}
	return max(0, quorum.Of(len(voters))-running)
}

func runningOf(members []*world.Host) []*world.Host {
	return slices.DeleteFunc(slices.Clone(members), func(h *world.Host) bool {
		return h.Presence != world.Ours || !h.Seen.EtcdData || h.Down(component.Etcd)
	})
}

// ReviveInitialMembers starts the members that have joined a creation and stopped since. The others start by joining.
func ReviveInitialMembers(b *graph.Builder) {
	joined := slices.DeleteFunc(slices.Clone(b.Plane), func(h *world.Host) bool { return !h.Active(spec.RoleEtcd) })
	b.Await(reviveMembers(b, joined)...)
}

// expired reports whether a certificate alone can explain a running member's silence.
func expired(b *graph.Builder, h *world.Host, drift component.Drift) bool {
	return slices.ContainsFunc(drift.Renew, func(leaf component.Leaf) bool {
		return !h.Seen.Certificates[leaf.CertificatePath()].NotAfter.After(b.In.Now)
	})
}

// regainQuorum carries etcd forward when enough of its members will be running.
func regainQuorum(b *graph.Builder) {
	voters := voters(b)
	running := runningOf(voters)
	if len(running) < quorum.Of(len(voters)) {
		return
	}
	if len(b.Etcd.Members) == 0 {
		guessMembers(b, voters)
	}
	for _, h := range running {
		b.MemberUp(h)
	}
	b.Etcd.Quorum = facts.Known(true)
}

// guessMembers makes etcd's list from the state, with every member down. A join that was cut short may have left a
// learner.
func guessMembers(b *graph.Builder, voters []*world.Host) {
	for i, h := range b.Plane {
		member := facts.Member{ID: 1<<32 + uint64(i), PeerURL: facts.PeerURL(h.Entry.InternalAddress)}
		switch status := h.Record.Roles[spec.RoleEtcd]; {
		case slices.Contains(voters, h):
			member.Name = h.Name()
		case status == "" || status == state.Leaving:
			continue
		default:
			member.Learner = true
		}
		b.Etcd.Members = append(b.Etcd.Members, member)
	}
}

// voters goes by the state where etcd gives no list.
func voters(b *graph.Builder) []*world.Host {
	serves := func(h *world.Host) bool { return h.Record.Roles[spec.RoleEtcd].Serves() }
	return slices.DeleteFunc(slices.Clone(b.Plane), func(h *world.Host) bool {
		switch member, listed := b.Member(h); {
		case len(b.Etcd.Members) > 0:
			return !listed || member.Learner
		case slices.ContainsFunc(b.Plane, serves):
			return !serves(h)
		}
		// Initial members vote even if their hosts then fail to join.
		return !h.HoldsRole(spec.RoleEtcd)
	})
}
