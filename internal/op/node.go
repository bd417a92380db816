package op

import (
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Label gives a Node the labels, annotations and taints of its entry.
type Label struct{ defaults }

func (*Label) Action(Target) Action { return "label" }

func (*Label) Effects(Target) Effects { return Effects{Sign: Changes} }

// Cordon keeps pods off a Node whose host was removed.
type Cordon struct{ defaults }

func (*Cordon) Action(Target) Action { return "cordon" }

func (*Cordon) Effects(Target) Effects { return Effects{Sign: Changes} }

// DeleteNode deletes a Node that has no host.
type DeleteNode struct{ defaults }

func (*DeleteNode) Action(Target) Action { return "clean" }

func (*DeleteNode) Effects(Target) Effects { return Effects{Sign: Removes} }

// Drain cordons a Node, and evicts its pods.
type Drain struct {
	defaults
	// StopsMember is set when what follows takes an etcd member down, so that no pod moves in vain.
	StopsMember bool
	// Rollback is set where a join has failed. No operation on Ceph comes first then.
	Rollback bool
	// Unmanaged are the pods with no controller that it may delete. In a rollback, it may delete any.
	Unmanaged []string
}

func (*Drain) Action(Target) Action { return ActionDrain }

func (o *Drain) Effects(Target) Effects { return Effects{Evicts: true, StopsMember: o.StopsMember} }

// Uncordon verifies a host, and lets pods back onto it.
type Uncordon struct {
	defaults
	Components []component.Name
}

func (*Uncordon) Action(Target) Action { return ActionUncordon }

func (*Uncordon) Effects(Target) Effects { return Effects{} }

// Reboot restarts a machine, and waits for it.
type Reboot struct {
	defaults
	// BootID is the boot that ends.
	BootID      string
	StopsMember bool
	// PendingHooks is the event whose hooks must follow, if any.
	PendingHooks spec.Event
}

func (*Reboot) Action(Target) Action { return "reboot" }

func (o *Reboot) Effects(Target) Effects {
	return Effects{Sign: Changes, Interrupts: true, StopsMember: o.StopsMember, TakesDown: true}
}

func (o *Reboot) Begin(on Target, current *state.State) state.Change {
	return editHost(on, current, func(host *state.Host) {
		host.RebootFrom = o.BootID
		expectHooks(host, o.PendingHooks)
	})
}

func (*Reboot) Done(on Target, current *state.State, now time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) { EndReboot(host, now) })
}

// EndReboot notes that a reboot which Keelson began is over.
func EndReboot(host *state.Host, now time.Time) {
	if !host.Reboot {
		host.RebootedUnasked = now
	}
	EndRebootRequest(host)
	markUnproven(host)
}

// EndRebootRequest notes that no reboot is due or under way.
func EndRebootRequest(host *state.Host) {
	host.Reboot = false
	host.RebootFrom = ""
	host.RebootRequest = ""
}

// Reimage waits for a machine to come back blank from its reimage hook.
type Reimage struct {
	defaults
	// BootID is the boot that ends.
	BootID string
}

func (*Reimage) Action(Target) Action { return "reimage" }

func (*Reimage) Effects(Target) Effects {
	return Effects{Sign: Changes, Interrupts: true, TakesDown: true, Deletes: Loss{What: "the system disk"}}
}
