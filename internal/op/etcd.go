package op

import (
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// Snapshot saves etcd's data.
type Snapshot struct {
	defaults
	// Name is set for a snapshot that a person has asked for.
	Name string
}

func (*Snapshot) Action(Target) Action { return ActionSnapshot }

func (*Snapshot) Effects(Target) Effects { return Effects{} }

func (o *Snapshot) Key() string { return o.Name }

// Compact drops etcd's history.
type Compact struct{ defaults }

func (*Compact) Action(Target) Action { return "compact" }

func (*Compact) Effects(Target) Effects { return Effects{Sign: Changes} }

// Defragment gives one member's free pages back.
type Defragment struct{ defaults }

func (*Defragment) Action(Target) Action { return "defragment" }

func (*Defragment) Effects(on Target) Effects {
	effects := Effects{Sign: Changes, StopsMember: true, Pauses: "etcd"}
	if on.APIServer == APIServerWaits {
		effects.Pauses = "etcd and " + string(component.APIServer)
	}
	return effects
}

func (*Defragment) Done(on Target, current *state.State, now time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) { host.Defragmented = now })
}

// Disarm lifts the alarm NOSPACE.
type Disarm struct{ defaults }

func (*Disarm) Action(Target) Action { return "disarm" }

func (*Disarm) Effects(Target) Effects { return Effects{Sign: Changes} }
