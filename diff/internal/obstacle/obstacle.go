// Package obstacle says why work cannot be done now.
package obstacle

import (
	"fmt"
	"slices"
)

// Obstacle is why work cannot be done now. The zero value is none.
type Obstacle struct {
	Kind   Kind
	Reason string
}

// WaitingFor is an obstacle that passes by itself.
func WaitingFor(format string, args ...any) Obstacle {
	return Obstacle{Waiting, fmt.Sprintf(format, args...)}
}

// Of makes an error something to wait for. Nil is no obstacle.
func Of(err error) Obstacle {
	if err == nil {
		return Obstacle{}
	}
	return WaitingFor("%v", err)
}

// Any reports whether one of them is set. Unlike Builder.Blocked, it holds no work.
func Any(obstacles []Obstacle) bool {
	return slices.ContainsFunc(obstacles, func(o Obstacle) bool { return o.Kind != "" })
}

// MaskedUnit holds work on a unit that an operator has masked. An empty name is no obstacle.
func MaskedUnit(name string) Obstacle {
	if name == "" {
		return Obstacle{}
	}
	return Obstacle{Suspended, name + " is masked; `systemctl unmask` hands it back"}
}

// Kind is what keeps work waiting.
type Kind string

// The kinds of hold.
const (
	// Waiting work depends on something that is down or unfinished.
	Waiting Kind = "waiting"
	// Failed work is backing off.
	Failed Kind = "failed"
	// Suspended work is on a host that a person holds, or on a masked unit.
	Suspended Kind = "suspended"
	// Deferred work waits for a maintenance window.
	Deferred Kind = "deferred"
	// LeftOut work is outside the scope of the pass.
	LeftOut Kind = "left-out"
)

// OnlyRepairs leaves out new work while the commit is refused.
func OnlyRepairs() Obstacle {
	return Obstacle{LeftOut, "only repairs are made until a commit can be applied"}
}

// NotRequested leaves out work that a request did not ask for.
func NotRequested() Obstacle {
	return Obstacle{LeftOut, "it is no part of this request, and follows in a full pass"}
}
