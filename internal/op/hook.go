package op

import (
	"slices"
	"time"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Gate only gathers other steps.
type Gate struct{ unrecorded }

func (*Gate) Action(Target) Action { return ActionGate }

func (*Gate) Effects(Target) Effects { return Effects{} }

// Hook has no work but the hooks of an event.
type Hook struct {
	unrecorded
	Event spec.Event
}

func (*Hook) Action(Target) Action { return "hook" }

func (*Hook) Effects(Target) Effects { return Effects{} }

// Done makes the second event of a pair pending, which also says that the hooks of the first have run.
func (o *Hook) Done(on Target, current *state.State, _ time.Time) state.Change {
	second, isFirst := map[spec.Event]spec.Event{
		spec.PreUpgrade: spec.PostUpgrade, spec.PreDestroy: spec.PostDestroy, spec.PreRemove: spec.PostRemove,
	}[o.Event]
	return editHost(on, current, func(host *state.Host) {
		if isFirst {
			host.Owes = append(slices.Clone(host.Owes), second)
		} else {
			host.Owes = slices.DeleteFunc(slices.Clone(host.Owes), func(event spec.Event) bool { return event == o.Event })
		}
	})
}

// SkipHook ends a pending event that has no hooks.
type SkipHook struct{ Hook }

func (*SkipHook) Action(Target) Action { return ActionGate }

// expectHooks makes an event pending, unless it is empty.
func expectHooks(host *state.Host, event spec.Event) {
	if event != "" && !slices.Contains(host.Owes, event) {
		host.Owes = append(slices.Clone(host.Owes), event)
	}
}
