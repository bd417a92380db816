package world

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func (w *World) StaleCheckpoints(h *Host) bool {
	return len(component.StaleCheckpoints(w.Spec, h.Entry, h.Seen)) > 0
}

// Disruption is something that is done to a host while it is drained.
type Disruption string

const (
	Reimage     Disruption = "reimage"
	UpgradeNode Disruption = "upgrade"
	ResetPolicy Disruption = "restart the kubelet under a new policy"
	Reboot      Disruption = "reboot"
)

func TakesDown(acts []Disruption) bool {
	return slices.Contains(acts, Reboot) || slices.Contains(acts, Reimage)
}

// DueDisruptions lists what is due on a host. A new image brings all the rest with it.
func (w *World) DueDisruptions(h *Host) (acts []Disruption) {
	if h.Wanted == nil || !h.Record.Claimed || h.Presence == Blank {
		return nil
	}
	if w.In.Request == state.RequestReboot && h.Record.Reboot {
		return []Disruption{Reboot}
	}
	if h.Entry.Image != "" && h.Entry.Image != h.Image {
		return []Disruption{Reimage}
	}
	if w.Outdated(h, spec.RoleWorker) {
		acts = append(acts, UpgradeNode)
	} else if h.IsNode() && w.StaleCheckpoints(h) {
		acts = append(acts, ResetPolicy)
	}
	if h.Record.Reboot {
		acts = append(acts, Reboot)
	}
	return acts
}

// MidReimage reports whether the host has left etcd on its way to a new image, and so should not join yet.
func (w *World) MidReimage(h *Host) bool {
	return slices.Contains(w.DueDisruptions(h), Reimage) && w.Nodes[h.Name()].OurCordon && w.Stopped == "" && h.Presence == Ours
}
