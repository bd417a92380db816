// Package op has one type for each kind of work that a plan can hold: what it needs, what it disturbs,
// and what it writes to the state. It does no I/O and reads no clock. Every operation can be run twice.
package op

import (
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Op is an operation.
type Op interface {
	Action(Target) Action
	Effects(Target) Effects
	// Key tells it from other operations of its type on the same target.
	Key() string
	// Begin is the intent that must be on disk before the operation touches anything.
	Begin(Target, *state.State) state.Change
	// Done is the outcome of its success.
	Done(Target, *state.State, time.Time) state.Change
}

// Target is what an operation works on.
type Target struct {
	// Host is empty for work on the cluster as a whole.
	Host string
	Role spec.Role
	// Roles are those that the work concerns, and that its hooks are chosen by.
	Roles  []spec.Role
	Layout *component.Layout
	// Machine has the roles that the host holds afterwards.
	Machine component.Machine
	// Absent is set when the machine must not be touched: it is out of reach, or no longer ours.
	Absent bool
	// APIServer is what becomes of the host's API server through the work on its etcd member.
	APIServer APIServerFate
}

// APIServerFate is empty for an API server that does not depend on the member, and where the member is left alone.
type APIServerFate string

// The fates.
const (
	// APIServerWaits runs on, and serves nothing while the member is down.
	APIServerWaits APIServerFate = "waits"
	// APIServerStops is stopped first, so that its clients go to another at once. It starts again with the member.
	APIServerStops APIServerFate = "stops"
)

// Action is an operation's name in plans, logs and JSON. Several operations may share one.
type Action string

// The actions that are told apart in stored results.
const (
	// ActionGate is not shown to users.
	ActionGate      Action = "gate"
	ActionAddons    Action = "addons"
	ActionStage     Action = "stage"
	ActionVerify    Action = "verify"
	ActionConfigure Action = "configure"
	ActionSnapshot  Action = "snapshot"
	ActionDrain     Action = "drain"
	ActionUncordon  Action = "release"
)

// Sign says whether an operation adds, changes or removes something. It is empty for one that only serves others.
type Sign string

// The signs.
const (
	Adds    Sign = "+"
	Changes Sign = "~"
	Removes Sign = "-"
)

// Effects are what an operation disturbs.
type Effects struct {
	Sign Sign
	// Interrupts is set when what runs on the host may stop for a while. Such work waits for the
	// maintenance window, and counts towards rollout.maxUnavailable.
	Interrupts bool
	// Evicts is set when pods have to leave.
	Evicts bool
	// StopsMember is set when an etcd member is down for a while.
	StopsMember bool
	// StartsMember is set when the member is started or restarted by itself, and RemovesMember when it leaves etcd.
	StartsMember, RemovesMember bool
	// Waits is set when it may wait long for an add-on to be ready. A newer commit ends that wait.
	Waits bool

	// The rest tell those who read a plan what is disturbed, and decide nothing.

	// Restarts are the components that run, and are down for a while.
	Restarts []component.Name
	// Pauses names what else may be down for a while.
	Pauses string
	// TakesDown is set when the machine stops, with all that runs on it.
	TakesDown bool
	// StopsAPI is set when every API server stops, however many there are.
	StopsAPI bool
	// Deletes is the data that is lost.
	Deletes Loss
}

// Loss is data that an operation deletes. The zero value is none.
type Loss struct {
	What string
	// Names tell which of its kind, where a host has several.
	Names []string
}

const (
	etcdData = "etcd's data and snapshots"
	// packagesServices is what an installation may restart.
	packagesServices = "the services of new packages"
)

// Interruptible reports whether a newer commit may end the operation while it runs.
func (e Effects) Interruptible() bool { return e.Evicts || e.Waits }

// Disturbs reports whether workloads may notice the operation.
func (e Effects) Disturbs() bool { return e.Interrupts || e.Evicts || e.StopsMember }

// defaults is embedded by operations, for those of these methods that have nothing to say.
type defaults struct{}

func (defaults) Key() string { return "" }

func (defaults) Begin(Target, *state.State) state.Change           { return state.Change{} }
func (defaults) Done(Target, *state.State, time.Time) state.Change { return state.Change{} }

// editHost changes the target's record, if it has one.
func editHost(on Target, current *state.State, edit func(*state.Host)) state.Change {
	host, known := current.Hosts[on.Host]
	if !known {
		return state.Change{}
	}
	edit(&host)
	return putHost(on, host)
}

func putHost(on Target, host state.Host) state.Change {
	return state.Change{Hosts: map[string]*state.Host{on.Host: &host}}
}

// editCluster adds an edit of the cluster's record to a change.
func editCluster(change state.Change, current *state.State, edit func(*state.Cluster)) state.Change {
	cluster := current.Cluster
	if change.Cluster != nil {
		cluster = *change.Cluster
	}
	edit(&cluster)
	change.Cluster = &cluster
	return change
}
