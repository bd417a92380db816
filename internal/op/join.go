package op

import (
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Binary is a program for one architecture.
type Binary struct {
	component.Binary
	Arch string
}

// Fetch gets binaries to the machine that runs Keelson.
type Fetch struct {
	defaults
	Binaries []Binary
}

func (*Fetch) Action(Target) Action { return "fetch" }

func (*Fetch) Effects(Target) Effects { return Effects{} }

// Stage puts packages, binaries and images on a host, and restarts nothing.
type Stage struct {
	defaults
	// Packages are all that it may install. Their scripts may restart services.
	Packages   []string
	Components []component.Name
}

func (*Stage) Action(Target) Action { return ActionStage }

func (o *Stage) Effects(Target) Effects {
	if len(o.Packages) == 0 {
		return Effects{}
	}
	return Effects{Sign: Changes, Interrupts: true, Pauses: packagesServices}
}

// Prepare claims a host, stages it, and starts its container runtime.
type Prepare struct {
	defaults
	Components []component.Name
	// LaterPackages are left to their own rollout, since the host's present roles want them too.
	LaterPackages []string
	// Interrupts is set when it installs packages on a host that is at work.
	Interrupts bool
	// PendingHooks is an event whose hooks become due.
	PendingHooks spec.Event
	// WipesOSDs is set when a name that has OSDs passes to a blank machine.
	WipesOSDs bool
}

func (*Prepare) Action(Target) Action { return "prepare" }

func (o *Prepare) Effects(Target) Effects {
	if !o.Interrupts {
		return Effects{}
	}
	return Effects{Interrupts: true, Pauses: packagesServices}
}

func (o *Prepare) Begin(on Target, current *state.State) state.Change {
	host := claim(on, current.Hosts[on.Host], current.Cluster.Phase)
	expectHooks(&host, o.PendingHooks)
	change := putHost(on, host)
	if o.WipesOSDs {
		change = wipeOSDs(change, on, current)
	}
	// Once the machine has this marker again, a cleanup that was kept would wipe it.
	own := state.Cleanup{ClusterID: current.Cluster.ID, Host: on.Machine.Entry}
	if slices.ContainsFunc(current.Cluster.Cleanups, own.Same) {
		change = dropCleanup(change, current, own)
	}
	return change
}

func claim(on Target, host state.Host, phase state.Phase) state.Host {
	host.Entry = on.Machine.Entry
	host.PodCIDR = on.Machine.PodCIDR
	host.Image = on.Machine.Image
	host.Claimed = true
	host.Node = host.Node || spec.IsNode(on.Roles)
	host.Versions = versionsOf(on.Machine)
	for _, role := range on.Roles {
		switch status := host.Roles[role]; {
		case status == state.Up || status == state.Founding:
		case phase == state.Creating:
			host = host.With(role, state.Founding)
		default:
			host = host.With(role, state.Joining)
		}
	}
	return host
}

func versionsOf(machine component.Machine) state.Versions {
	return state.Versions{
		Etcd: machine.EtcdVersion, ControlPlane: machine.ControlPlaneVersion, Node: machine.AgentVersion,
	}
}

// Add puts one role on a host.
type Add struct {
	defaults
	Components []component.Name
	// InitialCluster is set when etcd's member starts as one of the initial cluster.
	InitialCluster map[string]netip.Addr
}

func (*Add) Action(Target) Action { return "add" }

func (*Add) Effects(Target) Effects { return Effects{Sign: Adds} }

func (*Add) Begin(on Target, current *state.State) state.Change {
	if on.Role != spec.RoleEtcd {
		return state.Change{}
	}
	return endUndo(state.Change{}, current, membersChanged)
}

// Done leaves a join failed that has failed meanwhile: a kubelet starts beside its host's control plane. A member
// starts beside nothing, and a restore may start one whose join had failed before.
func (*Add) Done(on Target, current *state.State, _ time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) {
		switch {
		case on.Role == spec.RoleEtcd:
			*host = host.With(on.Role, state.Up)
			host.Rewound = false
		case host.Roles[on.Role] != state.Aborted:
			*host = host.With(on.Role, state.Up)
		}
	})
}

// Register makes a Node of a host that is no worker, or whose Node was deleted.
type Register struct {
	defaults
	Components []component.Name
}

func (*Register) Action(Target) Action { return "register" }

func (*Register) Effects(Target) Effects { return Effects{} }

// Verify checks a host that has joined.
type Verify struct {
	defaults
	Components []component.Name
}

func (*Verify) Action(Target) Action { return ActionVerify }

func (*Verify) Effects(Target) Effects { return Effects{} }

// Done ends a creation with the first control plane that works.
func (o *Verify) Done(on Target, current *state.State, _ time.Time) state.Change {
	change := editHost(on, current, func(host *state.Host) {
		for _, role := range on.Roles {
			*host = host.With(role, state.Active)
		}
		if slices.Contains(o.Components, component.Kubelet) {
			host.Unproven = state.UnprovenJoin
		}
	})
	if change.IsZero() || current.Cluster.Phase != state.Creating || !slices.Contains(on.Roles, spec.RoleControlPlane) {
		return change
	}
	return editCluster(change, current, func(cluster *state.Cluster) { cluster.Phase = state.Running })
}
