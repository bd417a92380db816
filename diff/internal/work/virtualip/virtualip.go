// Package virtualip plans the floating API address. A host is given it only once its certificate names it, and every
// other host that may hold it sends to this one. Which host holds it is for the hosts to settle.
package virtualip

import (
	"fmt"
	"net/netip"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const work = "configure " + string(component.VirtualIP)

// Announce warns of an address that the commit gives up, and takes one that has no successor out of new kubeconfigs.
// It comes before any step.
func Announce(b *graph.Builder) {
	cluster, wanted := b.State.Cluster, b.Spec.API.VirtualIP
	if !cluster.VirtualIP.IsValid() || cluster.VirtualIP == wanted {
		return
	}
	b.Plan.Warn(graph.NoticeFile, "", fmt.Sprintf("the floating address %s is given up, and clients that use it lose "+
		"the API; %s", cluster.VirtualIP, afterLoss(b.Spec.API.Endpoint, cluster.VirtualIP)))
	if !wanted.IsValid() {
		cluster.VirtualIP = netip.Addr{}
		b.RecordCluster(cluster)
	}
}

func afterLoss(endpoint string, lost netip.Addr) string {
	switch endpoint {
	case "":
		return "afterwards, give them a new `keelson kubeconfig`"
	case lost.String():
		return "api.endpoint still names it, and so would every new kubeconfig, so change that too"
	}
	return "if api.endpoint leads there, point that elsewhere"
}

// Advance does what can be done at this point of a plan, and leaves the rest to a later call.
func Advance(b *graph.Builder) {
	advance(b, func(_ *world.Host, _ string, obstacles ...obstacle.Obstacle) bool { return obstacle.Any(obstacles) })
}

// Finish is the plan's last Advance. It holds what is still undone, and sees to it that the address has one holder.
func Finish(b *graph.Builder) {
	if advance(b, b.Blocked) {
		requireHolder(b)
	}
}

// gate reports whether any of the obstacles stands in the way of work.
type gate func(h *world.Host, work string, obstacles ...obstacle.Obstacle) bool

// advance reports whether the cluster is to have a floating address.
func advance(b *graph.Builder, blocked gate) bool {
	if !b.Spec.API.VirtualIP.IsValid() || b.State.Cluster.Phase != state.Running {
		return false
	}
	var newcomers []*world.Host
	var told []*step.Step
	stalePeers := unseen(b)
	for _, h := range candidates(b) {
		if !given(b, h) || withdrawn(h) {
			if h.Presence == world.Ours && h.Active(spec.RoleControlPlane) && h.Wants(spec.RoleControlPlane) {
				newcomers = append(newcomers, h)
			}
			continue
		}
		switch drifts := driftsOf(b, h); {
		case len(drifts) == 0:
		case !blocked(h, work, cannotConfigure(b, h)...):
			told = append(told, apply(b, h, drifts, b.Chain))
		case converge.Changed(drifts) && !h.Seen.Units[component.VirtualIP.Unit()].Masked:
			stalePeers = obstacle.WaitingFor(
				"%s has yet to learn of its peers, so two hosts could hold the address", h.Name())
		}
	}
	b.Await(told...)
	admit(b, slices.DeleteFunc(newcomers, func(h *world.Host) bool {
		return blocked(h, work, append(cannotConfigure(b, h), scope.OutOfScope(b.World), unfit(b, h), stalePeers,
			refused(b))...)
	}))
	return true
}

func driftsOf(b *graph.Builder, h *world.Host) []component.Drift {
	return converge.Drifts(b, h, Machine(b, h), []component.Name{component.VirtualIP})
}

func apply(b *graph.Builder, h *world.Host, drifts []component.Drift, after *step.Step) *step.Step {
	s := &step.Step{Op: converge.Change(drifts), Target: op.Target{Machine: Machine(b, h)}, Work: state.WorkVirtualIP}
	return converge.Apply(b, h, s, drifts, after)
}

func cannotConfigure(b *graph.Builder, h *world.Host) []obstacle.Obstacle {
	return []obstacle.Obstacle{
		h.OnHold(), h.MaskOn(component.VirtualIP), scope.WorkersOnly(b.World, spec.RoleControlPlane),
		b.Failed(h, state.WorkVirtualIP),
	}
}

// unfit passes on what holds the host's certificate or packages back, so that the wait is of the same kind.
func unfit(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	switch {
	case component.CanHold(h.Seen, b.Spec.API.VirtualIP):
		return obstacle.Obstacle{}
	case len(h.Holds) > 0:
		return h.Holds[0]
	}
	return obstacle.WaitingFor("it has yet to get keepalived, or a certificate that names the floating address")
}

// refused keeps an address that no host has from all of them while one has failed to take it. Hosts that keep the
// old address then stay together.
func refused(b *graph.Builder) obstacle.Obstacle {
	hosts := candidates(b)
	if slices.ContainsFunc(hosts, func(h *world.Host) bool { return given(b, h) }) {
		return obstacle.Obstacle{}
	}
	for _, h := range hosts {
		if h.Wants(spec.RoleControlPlane) && b.FailedIn(h, state.WorkVirtualIP) {
			return obstacle.WaitingFor("%s has failed to take the floating address", h.Name())
		}
	}
	return obstacle.Obstacle{}
}

// admit gives hosts the address once all of them have checked it. What follows may take the holder down, and so waits
// until they could take over.
func admit(b *graph.Builder, newcomers []*world.Host) {
	address := b.Spec.API.VirtualIP
	untaken := !slices.ContainsFunc(candidates(b), func(h *world.Host) bool { return given(b, h) })
	reason := "check that " + address.String() + " is on its network segment"
	if untaken {
		reason += ", and free"
	}
	var checked, started []*step.Step
	newcomers = slices.DeleteFunc(newcomers, func(h *world.Host) bool { return len(driftsOf(b, h)) == 0 })
	for _, h := range newcomers {
		checked = append(checked, b.Emit(h, &step.Step{
			Op: &op.CheckAddress{Address: address, Untaken: untaken}, Reason: reason, Work: state.WorkVirtualIP,
		}, b.Chain))
	}
	b.Await(checked...)
	for _, h := range newcomers {
		started = append(started, apply(b, h, driftsOf(b, h), b.Chain))
	}
	b.Await(started...)
	if len(newcomers) > 0 {
		awaitHolder(b, newcomers[len(newcomers)-1].Name())
	}
}
