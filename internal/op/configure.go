package op

import (
	"fmt"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Configure makes components equal to what is rendered for them.
type Configure struct {
	defaults
	Components []component.Name
	// Inputs are the digests of what is rendered for them.
	Inputs []string
	// Restarts is set when a component that runs is restarted with new inputs.
	Restarts bool
	// Restarted are those that run and are restarted, for any reason. Without it, Restarts holds for all.
	Restarted []component.Name
	// Readdress is set when etcd must learn its member's new address.
	Readdress   bool
	StopsMember bool
	// RevivesMember is set when it starts a member that does not work.
	RevivesMember bool
}

func (*Configure) Action(Target) Action { return ActionConfigure }

func (o *Configure) Effects(Target) Effects {
	effects := Effects{Sign: Changes, Interrupts: o.Restarts, StopsMember: o.StopsMember, Restarts: o.Restarted}
	if o.Restarts && o.Restarted == nil {
		effects.Restarts = o.Components
	}
	onlyReaddresses := o.Readdress && len(o.Components) == 0
	effects.StartsMember = o.RevivesMember || o.StopsMember && !onlyReaddresses
	return effects
}

func (o *Configure) Key() string { return fmt.Sprint(o.Components, o.Inputs) }

// Upgrade is Configure with another release.
type Upgrade struct {
	Configure
	// PendingHooks is an event whose hooks become due.
	PendingHooks spec.Event
}

func (*Upgrade) Action(Target) Action { return "upgrade" }

func (o *Upgrade) Begin(on Target, current *state.State) state.Change {
	if o.PendingHooks == "" {
		return state.Change{}
	}
	return editHost(on, current, func(host *state.Host) { expectHooks(host, o.PendingHooks) })
}

func (*Upgrade) Done(on Target, current *state.State, _ time.Time) state.Change {
	return pinVersions(on, current)
}

func pinVersions(on Target, current *state.State) state.Change {
	return editHost(on, current, func(host *state.Host) { host.Versions = versionsOf(on.Machine) })
}

// Renew replaces certificates where all other work is held.
type Renew struct {
	defaults
	Component component.Name
	Leaves    []component.Leaf
	// StopsMember is set for a member that works.
	StopsMember bool
}

func (*Renew) Action(Target) Action { return "renew" }

func (o *Renew) Effects(Target) Effects {
	return Effects{
		Sign: Changes, StopsMember: o.StopsMember, StartsMember: o.StopsMember, Restarts: []component.Name{o.Component},
	}
}

func (o *Renew) Key() string { return string(o.Component) }

// Rotate moves the rotation of keys on by one stage.
type Rotate struct{ defaults }

func (*Rotate) Action(Target) Action { return "rotate" }

func (*Rotate) Effects(Target) Effects { return Effects{Sign: Changes} }
