package diff

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/state"
)

// obstacle is why work cannot be done now. The zero value is none.
type obstacle struct {
	kind   HoldKind
	reason string
}

func waiting(format string, args ...any) obstacle {
	return obstacle{Waiting, fmt.Sprintf(format, args...)}
}

func waitingOn(err error) obstacle {
	if err == nil {
		return obstacle{}
	}
	return waiting("%v", err)
}

// obstructed is blocked without the record.
func obstructed(obstacles []obstacle) bool {
	return slices.ContainsFunc(obstacles, func(o obstacle) bool { return o.kind != "" })
}

// blocked records the first obstacle, and reports whether there was one. The host may be nil.
func (p *planner) blocked(h *host, work string, obstacles ...obstacle) bool {
	for _, o := range obstacles {
		if o.kind == "" {
			continue
		}
		hold := Hold{Work: work, Reason: o.reason, Kind: o.kind}
		if h != nil {
			hold.Host, h.holds = h.entry.Name, append(h.holds, o)
		}
		if !p.held[hold] {
			p.held[hold], p.plan.Held = true, append(p.plan.Held, hold)
		}
		return true
	}
	return false
}

func (p *planner) backingOff(owner string, failures state.Failures, work state.Work) obstacle {
	failure, failed := failures[work]
	if !failed || !failure.RetryAt.After(p.in.Began) {
		return obstacle{}
	}
	p.due[task{owner, work}] = true
	return obstacle{Failed, failure.Cause}
}

func (p *planner) failed(h *host, work state.Work) obstacle {
	return p.backingOff(h.entry.Name, h.record.Failures, work)
}

func (p *planner) clusterFailed(work state.Work) obstacle {
	return p.backingOff("", p.state.Cluster.Failures, work)
}

// onHold is an obstacle on a host that a person is working on.
func (h *host) onHold() obstacle {
	if h.entry.Hold && h.wanted != nil {
		return obstacle{Suspended, "the host has hold: true"}
	}
	return obstacle{}
}

// masked is an obstacle on a host where a person has masked one of Keelson's units.
func (h *host) masked() obstacle {
	first := ""
	for name, unit := range h.seen.Units {
		if unit.Masked && (first == "" || name < first) {
			first = name
		}
	}
	return maskedUnit(first)
}

func maskedUnit(name string) obstacle {
	if name == "" {
		return obstacle{}
	}
	return obstacle{Suspended, name + " is masked; `systemctl unmask` hands it back"}
}

// outOfReach is an obstacle to work on the machine itself.
func (h *host) outOfReach() obstacle {
	switch h.presence {
	case ours:
		return obstacle{}
	case blank:
		return waiting("the host has yet to join again")
	}
	return waiting("%s", h.problem)
}

// noQuorum is an obstacle to starting an API server, which also needs etcd to take writes.
func (p *planner) noQuorum() obstacle {
	switch {
	case p.etcd.QuorumLost():
		return waiting("etcd has no quorum")
	case !p.etcd.HasQuorum():
		return waitingOn(quorum.Present(p.etcd))
	}
	return p.noWrites()
}

// nodesUnknown is an obstacle to work on Nodes, which must be both read and written.
func (p *planner) nodesUnknown() obstacle {
	if p.nodes == nil {
		return waiting("the Kubernetes API does not answer (%s)", p.in.Seen.APIProblem)
	}
	return p.noWrites()
}

// rolloutStopped is an obstacle to every rollout once one host has failed in one.
func (p *planner) rolloutStopped(h *host) obstacle {
	if own := p.failed(h, state.WorkRollout); own.kind != "" || p.stopped == "" {
		return own
	}
	return waiting("the rollout stopped at %s", p.stopped)
}
