package rollout

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// reboot is the act on a drained host, after its pre-reboot hooks.
func reboot(b *graph.Builder, h *world.Host) {
	reason := "a reboot was requested"
	if !h.Record.Reboot {
		reason = "its system asks for a reboot"
	}
	rebootFor(b, h, reason)
}

func rebootFor(b *graph.Builder, h *world.Host, reason string) {
	announce(b, h, spec.PreReboot, spec.PostReboot, "it is about to reboot")
	act := &op.Reboot{BootID: h.Seen.BootID, StopsMember: h.HoldsRole(spec.RoleEtcd)}
	if b.HasHooks(h.ActiveRoles(), spec.PostReboot) {
		act.PendingHooks = spec.PostReboot
	}
	b.Emit(h, &step.Step{Op: act, Reason: reason + b.Outage(h), Work: state.WorkRollout}, b.Chain)
	h.Editable().RebootRequired = false
}

// awaitReboot waits for a host that is on its way down or up. SSH stops before etcd does,
// so a member that still answers cannot be counted on, and other changes wait too.
func awaitReboot(b *graph.Builder, h *world.Host) {
	s := &step.Step{
		Op:     &op.Reboot{BootID: h.Record.RebootFrom},
		Reason: "wait for the reboot that an earlier pass began",
		Work:   state.WorkRollout,
	}
	if h.HoldsRole(spec.RoleEtcd) {
		b.Chain = b.Emit(h, s, b.Chain)
	} else {
		b.Emit(h, s)
	}
}

// endReboot runs the post-reboot hooks of a host whose reboot is done, or has been given up.
// It reports whether the host may take pods again.
func endReboot(b *graph.Builder, h *world.Host) bool {
	if !slices.Contains(h.Record.PendingHooks, spec.PostReboot) || b.Reboots(h) {
		return true
	}
	return runHooks(b, h, op.Hook{Event: spec.PostReboot, Awaits: b.Components(h)}, state.WorkRollout)
}

// noteRequiredReboots names the hosts that ask for a reboot, and get none in this plan.
func noteRequiredReboots(b *graph.Builder) {
	var asking, again []string
	for _, h := range b.Hosts {
		switch {
		case !h.AsksForReboot() || b.Reboots(h):
		case h.RebootsUnaskedFrom().After(b.In.Now):
			again = append(again, h.Name())
		default:
			asking = append(asking, h.Name())
		}
	}
	if len(again) > 0 {
		b.Plan.Warn(graph.NoticeReboot, "", fmt.Sprintf("a reboot is required again on %s, and Keelson gives only "+
			"one in 12 hours by itself; see what asks for it, or run `keelson reboot --required`", guard.List(again)))
	}
	if len(asking) == 0 {
		return
	}
	remedy := "run `keelson reboot --required`"
	if b.Spec.Maintenance.RebootsHosts() && b.Window.Opens.After(b.In.Now) {
		remedy, b.Plan.WakeAt = "that waits for the next maintenance window", b.Window.Opens
	}
	b.Plan.Warn(graph.NoticeReboot, "", fmt.Sprintf("a reboot is required on %s; %s", guard.List(asking), remedy))
}
