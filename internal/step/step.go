// Package step is the unit of work that the planner hands to the executor, with
// what each step writes to the state. It does no I/O and reads no clock.
package step

import (
	"net/netip"
	"strings"
	"time"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Action is what a step does.
type Action string

// The actions. Each can be run twice.
const (
	// Gate only gathers other steps, and users never see it.
	Gate Action = "gate"
	// Fetch gets binaries to the machine that runs Keelson.
	Fetch Action = "fetch"
	// Stage puts packages, binaries and images on a host, and restarts nothing.
	Stage Action = "stage"
	// Prepare claims a host, stages it, and starts its container runtime.
	Prepare Action = "prepare"
	// Add puts one role on a host.
	Add Action = "add"
	// Register makes a Node of a host that is no worker.
	Register Action = "register"
	// Verify checks a host that has joined.
	Verify    Action = "verify"
	Configure Action = "configure"
	Upgrade   Action = "upgrade"
	Label     Action = "label"
	Addons    Action = "addons"
	Hook      Action = "hook"
	// Drain and Release stand around every act that disturbs a Node's pods.
	Drain   Action = "drain"
	Release Action = "release"
	Reboot  Action = "reboot"
	Reimage Action = "reimage"
	// CephOut moves the data off a host's OSDs while they run, and CephPurge has Ceph forget them.
	CephOut   Action = "ceph-out"
	CephPurge Action = "ceph-purge"
	// CephStop scales a host's Ceph daemons to zero, CephStart undoes that, and CephWait waits until Ceph is whole again.
	CephStop  Action = "ceph-stop"
	CephStart Action = "ceph-start"
	CephWait  Action = "ceph-wait"
	// Remove takes one role off a host.
	Remove Action = "remove"
	// Clean takes off what no role needs any more.
	Clean Action = "clean"
	// Cordon keeps pods off a Node whose host was removed.
	Cordon   Action = "cordon"
	Snapshot Action = "snapshot"
	// Unpack, Stop and Restore replace etcd's data with a snapshot. What can fail is done while etcd still runs.
	Unpack  Action = "unpack"
	Stop    Action = "stop"
	Restore Action = "restore"
	// Recover makes a one-member etcd of a copy of a survivor's data, which Restore then puts in place.
	Recover Action = "recover"
	// Downgrade stops components of a newer minor release, and has them start next at the Machine's versions.
	Downgrade Action = "downgrade"
	// ResetTrust takes out of restored data what names retired CAs or former members, before an API server reads it.
	ResetTrust Action = "reset-trust"
	// RefreshPods replaces the pods that a restore has left with dead credentials or stale caches.
	RefreshPods Action = "refresh-pods"
	// Purge deletes the etcd data and snapshots that a machine kept when it lost that role.
	Purge Action = "purge"
	// Compact drops etcd's history, Defragment gives one member's free pages back, and Disarm lifts the alarm NOSPACE.
	Compact    Action = "compact"
	Defragment Action = "defragment"
	Disarm     Action = "disarm"
	// Renew replaces certificates where all other work is held.
	Renew Action = "renew"
	// Rotate moves the rotation of keys on by one stage.
	Rotate Action = "rotate"
)

// Step is one piece of a plan.
type Step struct {
	Action Action
	Host   string
	Role   spec.Role
	Reason string
	// Needs are the steps that must succeed first. When one fails, this step is
	// skipped, and the next plan finds another way or holds the work.
	Needs []*Step
	// Work is what backs off when the step fails.
	Work state.Work
	// NotAfter, if set, is when the maintenance window closes. From then on the step is skipped.
	NotAfter time.Time

	Layout *component.Layout
	// Machine has the roles that the host holds after the step.
	Machine component.Machine
	// Absent is set when the machine must not be touched: it is out of reach, or no longer ours.
	Absent bool
	// Components are those that the step puts in place, or takes off.
	Components []component.Name

	// Leaves are the certificates that Renew replaces.
	Leaves []component.Leaf

	// Roles are those that the step concerns. Hooks for Pre run before the action, and for Post after it.
	Roles     []spec.Role
	Pre, Post []spec.Event
	// Owes is an event whose hooks become due when the step begins.
	Owes spec.Event

	// Founders is set when etcd's member starts as one of the first.
	Founders map[string]netip.Addr
	// Readdress is set when etcd must learn its member's new address.
	Readdress bool
	// StopsMember is set when the step takes an etcd member down for a while.
	StopsMember bool
	// BootID is the boot that a reboot or reimage ends.
	BootID string
	Removal
	Ceph Ceph

	// Binaries are what Fetch gets.
	Binaries []Binary
	// Apply and Prune are the objects that Addons applies and deletes. Inventory is the whole list afterwards.
	Apply            []addon.Object
	Prune, Inventory []state.Object
	// Snapshot names the snapshot to take or restore.
	Snapshot string
	// Concludes is set on the gate that ends a restore.
	Concludes bool
}

// Removal says how much goes with a Remove or Clean step.
type Removal struct {
	// Unregister deletes the Node.
	Unregister bool
	// Final takes the marker off, and ends the host's record.
	Final bool
	// Teardown is set when the whole cluster goes, so that etcd and Kubernetes need not be told.
	Teardown bool
	// Owed is set when the machine cannot be cleaned now.
	Owed bool
	// Debt is the owed clean-up that the step does.
	Debt *state.Debt
	// Leftover is the etcd data that the step leaves on the machine, or that Purge deletes.
	Leftover *state.Leftover
	// KeepsDebt is set when no API can tell whether the machine has registered a Node, so that a later plan must look.
	KeepsDebt bool
}

// Binary is a program for one architecture.
type Binary struct {
	component.Binary
	Arch string
}

// String names the step, as in "add etcd on cp-1".
func (s *Step) String() string {
	name := strings.TrimSpace(string(s.Action) + " " + string(s.Role))
	switch {
	case s.Host == "":
		return name
	case s.Role == "":
		return name + " " + s.Host
	}
	return name + " on " + s.Host
}

// RenewsMember reports whether the host's etcd member does not go on with the data that it had.
func (s *Step) RenewsMember() bool {
	return s.Role == spec.RoleEtcd && (s.Action == Add || s.Action == Restore)
}

// Hooks lists the hooks that run for these events of the step, in order.
func (s *Step) Hooks(events []spec.Event) []spec.Hook {
	var hooks []spec.Hook
	for _, event := range events {
		for _, hook := range s.Layout.Spec.Hooks {
			if hook.Matches(event, s.Roles) {
				hooks = append(hooks, hook)
			}
		}
	}
	return hooks
}
