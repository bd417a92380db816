package configure

import (
	"path"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// RenewHeld renews what the rest of the plan has left, because other work on the same component is held.
func RenewHeld(b *graph.Builder) {
	if len(b.Plan.Held) > 0 {
		Renew(b, func(certificate facts.Certificate) time.Time { return renewalDue(b, certificate) })
	}
}

// renewalDue is the last moment for a certificate, or at once for one that a person has asked to rotate.
func renewalDue(b *graph.Builder, certificate facts.Certificate) time.Time {
	if certificate.Epoch < b.In.Keys.LeafEpoch {
		return certificate.NotBefore
	}
	return pki.LastRenewalTime(certificate)
}

// Renew replaces certificates, and nothing else. It restarts what runs and starts nothing,
// and it passes holds and windows: an expired certificate does more harm than a restart.
func Renew(b *graph.Builder, due func(facts.Certificate) time.Time) {
	for _, h := range b.Hosts {
		if h.Presence != world.Ours || len(h.Seen.Certificates) == 0 {
			continue
		}
		hostDue := due
		if h.Entry.Hold {
			hostDue = pki.LastRenewalTime
		}
		var late []string
		for file, certificate := range h.Seen.Certificates {
			if !b.In.Now.Before(hostDue(certificate)) {
				late = append(late, file)
			}
		}
		if len(late) == 0 {
			continue
		}
		for _, name := range b.Components(h) {
			renewComponent(b, h, name, late)
		}
	}
}

func renewComponent(b *graph.Builder, h *world.Host, name component.Name, late []string) {
	unit := h.Seen.Units[name.Unit()]
	want, err := b.RendererFor(b.Layout, h.Machine(h.Record.Held()))(name)
	if err != nil || unit.Masked || !h.Installed(name) {
		return
	}
	renewal := &op.Renew{Component: name}
	s := &step.Step{Op: renewal, Work: state.WorkRenew}
	var names []string
	for _, leaf := range want.Leaves {
		if slices.Contains(late, leaf.CertificatePath()) {
			renewal.Leaves, names = append(renewal.Leaves, leaf), append(names, path.Base(leaf.CertificatePath()))
		}
	}
	if len(names) == 0 {
		return
	}
	s.Reason = string(name) + ": renew " + strings.Join(names, " and ") + ", and change nothing else"
	obstacles := []obstacle.Obstacle{b.Failed(h, state.WorkRenew), scope.WorkersOnly(b.World, h.Record.Held()...)}
	// A member that is in no quorum, as when its certificate has expired, cannot be made worse.
	if member, _ := b.Member(h); name == component.Etcd && unit.Running && member.Healthy {
		s.Role, renewal.StopsMember, s.Reason = spec.RoleEtcd, true, s.Reason+b.Outage(h)
		obstacles = append(obstacles, obstacle.Of(b.CanRestart(b.Etcd, member.ID)))
	} else if name == component.Etcd && unit.Running {
		obstacles = append(obstacles, b.QuorumMayReturn())
	}
	if b.Blocked(h, "renew "+string(name), obstacles...) {
		return
	}
	if world.InPlane(h.Record.Held()) {
		b.Chain = b.Emit(h, s, b.Chain)
	} else {
		b.Emit(h, s, b.Chain)
	}
}
