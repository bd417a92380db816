package op

import (
	"fmt"
	"slices"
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
	// WithAPIServer is set when the host's API server uses only that member, and is stopped around its start.
	WithAPIServer bool
}

func (*Configure) Action(Target) Action { return ActionConfigure }

func (o *Configure) Effects(Target) Effects {
	effects := Effects{Sign: Changes, Interrupts: o.Restarts, StopsMember: o.StopsMember, Restarts: o.Restarted}
	if o.Restarts && o.Restarted == nil {
		effects.Restarts = o.Components
	}
	return effects.withAPIServer(o.WithAPIServer)
}

func (e Effects) withAPIServer(stops bool) Effects {
	if stops {
		e.Restarts = append(slices.Clip(e.Restarts), component.APIServer)
	}
	return e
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
	// These are as in Configure.
	StopsMember, WithAPIServer bool
}

func (*Renew) Action(Target) Action { return "renew" }

func (o *Renew) Effects(Target) Effects {
	effects := Effects{Sign: Changes, StopsMember: o.StopsMember, Restarts: []component.Name{o.Component}}
	return effects.withAPIServer(o.WithAPIServer)
}

func (o *Renew) Key() string { return string(o.Component) }

// Rotate moves the rotation of keys on by one stage.
type Rotate struct{ defaults }

func (*Rotate) Action(Target) Action { return "rotate" }

func (*Rotate) Effects(Target) Effects { return Effects{Sign: Changes} }
