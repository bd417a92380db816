// Package guard holds every check that can refuse a commit. Each says what it
// saw, why that is dangerous and what to do. It plans nothing.
package guard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Change is a commit beside the cluster that it would change.
type Change struct {
	State          *state.State
	Target         *spec.Cluster
	Commit, Digest string
	// Hosts are the wanted hosts and those that leave. A name that moves to another machine stands twice.
	Hosts         []Host
	KeyGeneration int
	// Quorum is whether etcd has it.
	Quorum      facts.Observed[bool]
	TightQuotas []TightQuota
	// History is how the commit stands to the accepted one, and CommitTime when it was made.
	History               History
	CommitTime            time.Time
	Restoring, RepairOnly bool
	// QuorumHazards are the steps that the planner could not take without risking quorum.
	QuorumHazards []Hazard
	// LastAPIServers are the hosts whose removal would leave no working API server.
	LastAPIServers []string
	// Losses are what add-ons would delete.
	Losses []Loss
	// Evictions are the drains that are due, by host.
	Evictions map[string]Eviction
	// Branch is the checkout's, where that is followed only because no ref was named.
	Branch string
	// Awaited is what the cluster that comes before this one lacks of having completed the commit.
	Awaited string
	// BrokenLogins says, by host, why the commit's login fails where the accepted one works.
	BrokenLogins map[string]string
	// PluginMove is set during a move between network plugins.
	PluginMove PluginMove
	// Purged lists the OSDs that Ceph is to forget, by host.
	Purged map[string][]state.OSD
}

// Host is what the guards need to know of a host.
type Host struct {
	Entry spec.Host
	// Wanted is nil for a host that leaves.
	Wanted []spec.Role
	Record state.Host
	Marker *facts.Marker
	Epoch  state.Epoch
	// Silent is set when nothing answers at its address, Blank when the machine
	// has no marker, and Foreign when it is not Keelson's to use.
	Silent, Blank, Foreign bool
	Problem                string
	// Failing is set during an adoption, when the host is dead or its etcd member is down.
	Failing bool
	// Former is the member whose machine it has under a new name.
	Former *state.Host
	// Volumes are the PersistentVolumes that are bound to its disks.
	Volumes []string
}

func (h Host) wants(role spec.Role) bool { return slices.Contains(h.Wanted, role) }

func (h Host) reimaged() bool {
	return h.Wanted != nil && h.Record.Claimed && !h.Blank && h.Record.ImageDiffers(h.Entry)
}

// Objection is one guard's refusal.
type Objection struct {
	Guard, Message string
	Approvable     bool
	// LiftedByRestore is set when the person who asked for a restore has thereby agreed.
	LiftedByRestore bool
	// Subjects are what an approval covers.
	Subjects []string
}

// Check runs the guards.
func Check(change Change) []Objection {
	var guards []func(Change) []Objection
	switch phase := change.State.Cluster.Phase; {
	case change.RepairOnly || phase == state.Destroying || phase == state.RollingBack:
		// These touch only hosts that carry our marker, but must not do so with old keys.
		guards = append(guards, staleKeys, unmanagedPods)
	case phase == state.Running:
		guards = append(guards, stateMissing, staleKeys, foreignHost, immutable, otherBranch, staleCommit, hostRenamed,
			componentSettings, networkPlugin, floatingAddress, brokenLogin, adoption,
			etcdReplaced, etcdQuorum, etcdQuota, lastControlPlane, massRemoval, massReimage, versionSkew, reimageHook,
			addonPrune, removedAPIs, osdPurge, localVolumes,
			unmanagedPods, unplaceablePods, approval, after)
	default:
		guards = append(guards, stateMissing, foreignHost, otherBranch, staleCommit, approval, after)
	}
	var objections []Objection
	for _, guard := range guards {
		objections = append(objections, guard(change)...)
	}
	return objections
}

// List names a few things, and counts the rest.
func List(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func refuse(guard string, subjects []string, format string, args ...any) []Objection {
	return []Objection{{Guard: guard, Subjects: subjects, Message: fmt.Sprintf(format, args...)}}
}

func askApproval(guard string, subjects []string, format string, args ...any) []Objection {
	objections := refuse(guard, subjects, format, args...)
	objections[0].Approvable = true
	return objections
}
