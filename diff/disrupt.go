package diff

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// act is something that is done to a host while it is drained.
type act string

const (
	reimage     act = "reimage"
	upgradeNode act = "upgrade"
	resetPolicy act = "restart the kubelet under a new policy"
	reboot      act = "reboot"
)

func takesDown(acts []act) bool {
	return slices.Contains(acts, reboot) || slices.Contains(acts, reimage)
}

// acts lists what is due on a host. A new image brings all the rest with it.
func (p *planner) acts(h *host) (acts []act) {
	if h.wanted == nil || !h.record.Claimed || h.presence == blank {
		return nil
	}
	if p.in.Request == state.RequestReboot && h.record.Reboot {
		return []act{reboot}
	}
	if h.entry.Image != "" && h.entry.Image != h.image {
		return []act{reimage}
	}
	if p.outdated(h, spec.RoleWorker) {
		acts = append(acts, upgradeNode)
	} else if h.isNode() && p.staleCheckpoints(h) {
		acts = append(acts, resetPolicy)
	}
	if h.record.Reboot {
		acts = append(acts, reboot)
	}
	return acts
}

// disrupt takes hosts down the disruption path: those of the control plane one
// at a time, then workers in batches. Hosts that are already drained or down go first.
func (p *planner) disrupt() {
	hosts := slices.DeleteFunc(slices.Clone(p.hosts), func(h *host) bool { return len(p.acts(h)) == 0 })
	if len(hosts) == 0 {
		return
	}
	behind, stranded, unproven := p.planeBehind(), p.stranded(hosts), p.imageUnproven()
	p.inTurns(hosts, func(h *host) string { return describe(p.acts(h)) }, func(h *host) []obstacle { return p.cannotDisrupt(h, behind, stranded, unproven) }, p.disruptBatch)
}

// stranded is an obstacle to taking more hosts down while one has not come back from its reboot or reimage.
func (p *planner) stranded(hosts []*host) obstacle {
	for _, h := range hosts {
		_, failed := h.record.Failures[state.WorkRollout]
		if h.presence == away && (failed || p.nodes[h.name()].OurCordon) && takesDown(p.acts(h)) {
			return waiting("%s has not come back; bring it back, or take it out of the file", h.name())
		}
	}
	return obstacle{}
}

// canStopAPI is an obstacle when the host has the only one of several API servers that works.
func (p *planner) canStopAPI(h *host) obstacle {
	others := slices.DeleteFunc(slices.Clone(p.plane), func(other *host) bool { return other == h || !other.wants(spec.RoleControlPlane) })
	works := func(other *host) bool { return other.active(spec.RoleControlPlane) && p.servesAPI(other) }
	if works(h) && len(others) > 0 && !slices.ContainsFunc(others, works) {
		return waiting("no other API server works")
	}
	return obstacle{}
}

func describe(acts []act) string {
	texts := make([]string, len(acts))
	for i, a := range acts {
		texts[i] = string(a)
	}
	return strings.Join(texts, " and ")
}

func (p *planner) cannotDisrupt(h *host, behind, stranded, unproven obstacle) []obstacle {
	obstacles := append(p.cannotRoll(h, p.disruptionScope(h)), p.nodesUnknown(), p.storageUnknown(h), p.storageBusy(h), p.outsideWindow(h))
	if len(p.lacks(h)) > 0 && !p.midReimage(h) {
		obstacles = append(obstacles, waiting("it has yet to finish joining"))
	}
	if obstructed(obstacles) {
		return obstacles
	}
	for _, a := range p.acts(h) {
		switch a {
		case upgradeNode:
			obstacles = append(obstacles, behind, p.clusterFailed(state.WorkFetch))
		case reboot:
			obstacles = append(obstacles, stranded, p.canStopMember(h), p.canStopAPI(h))
		case reimage:
			if !p.midReimage(h) {
				obstacles = append(obstacles, stranded, unproven, p.canStopAPI(h))
			}
			obstacles = append(obstacles, p.cannotReimage(h)...)
		case resetPolicy:
		}
	}
	return obstacles
}

// disruptionScope lets a pass for a reboot do that, and nothing else that is due on the host.
func (p *planner) disruptionScope(h *host) obstacle {
	if h.record.Reboot {
		return p.outOfScopeUnless(state.RequestReboot, h.record.Held()...)
	}
	return p.outOfScope(h.record.Held()...)
}

func (p *planner) disruptBatch(batch []*host) {
	var blanked []*host
	for _, h := range batch {
		acts := p.acts(h)
		if slices.Contains(acts, upgradeNode) {
			p.announceUpgrade(h, p.chain)
		}
		p.stopCeph(h, state.WorkRollout, nil)
		how := &op.Drain{StopsMember: h.holdsRole(spec.RoleEtcd) && takesDown(acts)}
		p.drain(h, how, "its pods must move before Keelson can "+describe(acts), state.WorkRollout)
		for _, a := range acts {
			p.act(h, a)
		}
		if h.presence == blank {
			blanked = append(blanked, h)
		}
	}
	p.join(blanked)
	var last []*step.Step
	for _, h := range batch {
		if len(p.lacks(h)) == 0 {
			p.release(h, state.WorkRollout)
			p.startCeph(h)
			p.runOwedHooks(h)
		}
		last = append(last, h.last)
	}
	p.await(last...)
}

func (p *planner) act(h *host, a act) {
	switch a {
	case upgradeNode:
		p.upgrade(h, spec.RoleWorker, p.chain)
	case resetPolicy:
		drifts := p.drifts(h, h.machine(h.record.Held()), []component.Name{component.Kubelet})
		s := &step.Step{
			Op:     &op.Configure{Components: []component.Name{component.Kubelet}},
			Work:   state.WorkRollout,
			Reason: "the kubelet's CPU or memory policy changes, so its checkpoint goes",
		}
		p.mend(h, s, drifts, p.chain)
	case reboot:
		p.emit(h, &step.Step{
			Op:     &op.Reboot{BootID: h.seen.BootID, StopsMember: h.holdsRole(spec.RoleEtcd)},
			Reason: "a reboot was requested" + p.outage(h),
			Work:   state.WorkRollout,
		}, p.chain)
	case reimage:
		p.reimage(h)
	}
	if a != reboot {
		h.editable().CPUPolicy, h.editable().MemoryPolicy = "", ""
	}
}

// resumeRollout finishes the hosts that an earlier pass left halfway, before another is begun.
func (p *planner) resumeRollout() {
	p.releaseIdle()
	for _, h := range p.hosts {
		if h.presence == away && h.record.RebootFrom != "" && h.wanted != nil && !h.entry.Hold {
			p.awaitReboot(h)
		}
		if slices.Contains(h.record.Owes, spec.PostUpgrade) {
			p.runOwedHooks(h)
			p.await(h.last)
		}
	}
}

// awaitReboot waits for a host that is on its way down or up. SSH stops before etcd does,
// so a member that still answers cannot be counted on, and other changes wait too.
func (p *planner) awaitReboot(h *host) {
	s := &step.Step{
		Op:     &op.Reboot{BootID: h.record.RebootFrom},
		Reason: "wait for the reboot that an earlier pass began",
		Work:   state.WorkRollout,
	}
	if h.holdsRole(spec.RoleEtcd) {
		p.chain = p.emit(h, s, p.chain)
	} else {
		p.emit(h, s)
	}
}

// finishHosts ends what is still open on hosts when all else is done.
func (p *planner) finishHosts() {
	p.releaseIdle()
	for _, h := range p.hosts {
		p.runOwedHooks(h)
	}
}
