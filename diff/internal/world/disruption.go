package world

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// StaleCheckpoints reports whether the kubelet would refuse to start with the checkpoints that it has.
func (w *World) StaleCheckpoints(h *Host) bool {
	return len(component.StaleCheckpoints(w.Spec, h.Entry, h.Seen)) > 0
}

// Disruption is something that is done to a host while it is drained.
type Disruption string

// The disruptions, in the words of a plan.
const (
	Reimage        Disruption = "reimage"
	UpgradeNode    Disruption = "upgrade"
	ResetPolicy    Disruption = "restart the kubelet under a new policy"
	Shrink         Disruption = "restart the kubelet with less room for pods"
	RestartRuntime Disruption = "restart containerd"
	Taint          Disruption = "set NoExecute taints"
	Reboot         Disruption = "reboot"
	Adopt          Disruption = "adopt"
	GiveBack       Disruption = "give back"
	LeaveRoutes    Disruption = "change the network plugin"
	ReturnToRoutes Disruption = "go back to the routed plugin"
)

// TakesDown reports whether every role of the host stops.
func TakesDown(acts []Disruption) bool {
	return slices.ContainsFunc(acts, func(act Disruption) bool {
		return act == Reboot || act == Reimage || act == Adopt || act == GiveBack || act == ReturnToRoutes
	})
}

// NewImage reports whether the host stays, and is to be reimaged.
func (h *Host) NewImage() bool {
	return h.Wanted != nil && h.Entry.Image != "" && h.Entry.Image != h.Image
}

// DueDisruptions lists what is due on a host. A new image brings all the rest with it.
func (w *World) DueDisruptions(h *Host) (acts []Disruption) {
	if handover := w.DueHandover(h); handover != "" {
		return []Disruption{handover}
	}
	if h.Wanted == nil || !h.Record.Claimed || h.Presence == Blank || h.Record.Inherited() {
		return nil
	}
	if w.In.Request == state.RequestReboot && h.Record.Reboot {
		return []Disruption{Reboot}
	}
	// A blank machine would join on the routed plugin.
	if h.NewImage() && !h.OffRoutes() {
		return []Disruption{Reimage}
	}
	if h.RuntimeChanges {
		acts = append(acts, RestartRuntime)
	}
	if h.KeptTaints != nil && h.IsNode() && spec.IsNode(h.Wanted) {
		acts = append(acts, Taint)
	}
	switch {
	case w.Outdated(h, spec.RoleWorker):
		acts = append(acts, UpgradeNode)
	case h.IsNode() && w.StaleCheckpoints(h):
		acts = append(acts, ResetPolicy)
	case h.Shrinks:
		acts = append(acts, Shrink)
	}
	if w.Reboots(h) {
		acts = append(acts, Reboot)
	}
	return w.withPluginChange(h, acts)
}

// MidReimage reports whether the host has left etcd on its way to a new image, and so should not join yet.
// One that has come to have the last API server that works is not on its way any more.
func (w *World) MidReimage(h *Host) bool {
	return slices.Contains(w.DueDisruptions(h), Reimage) && w.Nodes[h.Name()].OurCordon && w.Stopped == "" &&
		h.Presence == Ours && w.OnlyAPIServer(h).Kind == ""
}

// taintsUntilDrained gives the entry's taints without those that would evict pods, or nil if it has none such.
func taintsUntilDrained(entry spec.Host, node facts.Node) []spec.Taint {
	kept, evicts := []spec.Taint{}, false
	for _, taint := range entry.Taints {
		if taint.Effect != spec.NoExecute || slices.Contains(node.Meta.Taints, taint) {
			kept = append(kept, taint)
			continue
		}
		evicts = true
		for _, present := range node.Meta.Taints {
			if present.Key == taint.Key && present.Effect == taint.Effect {
				kept = append(kept, present)
			}
		}
	}
	if !evicts {
		return nil
	}
	return kept
}
