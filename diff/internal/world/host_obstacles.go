package world

import (
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/preflight"
)

// CannotBeClaimed is an obstacle on a machine that is not there, not ours to take, not fit, or still to be cleaned.
func (h *Host) CannotBeClaimed() obstacle.Obstacle {
	if h.Presence == Away || h.Presence == Foreign {
		return h.OutOfReach()
	}
	if problem := h.Unfit(); problem != "" {
		return obstacle.Obstacle{Kind: obstacle.Failed, Reason: problem}
	}
	if h.Presence == Occupied && h.Problem != "" {
		return h.OutOfReach()
	}
	return obstacle.Obstacle{}
}

// Unfit says why a machine that answered cannot be a host.
func (h *Host) Unfit() string {
	switch err := preflight.Platform(h.Seen.System).Err(); {
	case err != nil:
		return err.Error()
	case h.Presence == Occupied && slices.Contains(h.Seen.Addresses, h.Entry.InternalAddress):
		return h.noIPv6
	}
	return h.Problem
}

// OnHold is an obstacle on a host that a person is working on.
func (h *Host) OnHold() obstacle.Obstacle {
	if h.Entry.Hold && h.Wanted != nil {
		return obstacle.Obstacle{Kind: obstacle.Suspended, Reason: "the host has hold: true"}
	}
	return obstacle.Obstacle{}
}

// Masked is an obstacle on a host where a person has masked one of Keelson's units.
func (h *Host) Masked() obstacle.Obstacle {
	first := ""
	for name, unit := range h.Seen.Units {
		if unit.Masked && (first == "" || name < first) {
			first = name
		}
	}
	return obstacle.MaskedUnit(first)
}

// MaskOn is Masked for one component's unit.
func (h *Host) MaskOn(name component.Name) obstacle.Obstacle {
	if !h.Seen.Units[name.Unit()].Masked {
		return obstacle.Obstacle{}
	}
	return obstacle.MaskedUnit(name.Unit())
}

// OutOfReach is an obstacle to work on the machine itself.
func (h *Host) OutOfReach() obstacle.Obstacle {
	switch h.Presence {
	case Ours:
		return obstacle.Obstacle{}
	case Inherited:
		return obstacle.WaitingFor("it is not adopted yet; run `keelson adopt %s`", h.Name())
	case Blank:
		return obstacle.WaitingFor("the host has yet to join again")
	}
	return obstacle.WaitingFor("%s", h.Problem)
}

// Unchecked is an obstacle to restarting what runs on a host whose health checks cannot be made.
func (h *Host) Unchecked() obstacle.Obstacle {
	if h.Seen.Unchecked == "" {
		return obstacle.Obstacle{}
	}
	return obstacle.WaitingFor("its health cannot be checked (%s)", h.Seen.Unchecked)
}

// BlindRestart is an obstacle to a restart that no check could show to have worked. A member of etcd can be checked
// through its peers, and package quorum has the say on it.
func (h *Host) BlindRestart(drift component.Drift) obstacle.Obstacle {
	if drift.Restart && drift.Running && drift.Health.Port != 0 && drift.Name != component.Etcd {
		return h.Unchecked()
	}
	return obstacle.Obstacle{}
}
