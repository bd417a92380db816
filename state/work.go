package state

import (
	"maps"
	"time"
)

// Work is a kind of work that fails and backs off apart from the others.
type Work string

// The kinds of work.
const (
	WorkJoin    Work = "join"
	WorkRemove  Work = "remove"
	WorkRepair  Work = "repair"
	WorkRollout Work = "rollout"
	WorkRenew   Work = "renew"
	WorkHooks   Work = "hooks"
	// WorkVirtualIP is the floating address's work. Its failures hold back no other.
	WorkVirtualIP Work = "virtual-ip"
	// WorkAdopt is the end of an adoption, or of its undo.
	WorkAdopt Work = "adopt"
	// WorkHandover is what an adoption changes through the Kubernetes API.
	WorkHandover Work = "handover"
)

// The kinds that belong to no host.
const (
	WorkCreate   Work = "create"
	WorkFetch    Work = "fetch"
	WorkAddons   Work = "addons"
	WorkSnapshot Work = "snapshot"
	WorkRestore  Work = "restore"
	WorkRotate   Work = "rotate"
	WorkStorage  Work = "storage"
	WorkEtcd     Work = "etcd"
	WorkProof    Work = "proof"
	WorkNetwork  Work = "network"
	// WorkPurge deletes leftovers.
	WorkPurge Work = "purge"
)

// WorkOnAddon is the work that applies and prunes one of the commit's add-ons.
func WorkOnAddon(name string) Work { return WorkAddons + "/" + Work(name) }

// WorkOnReadiness is the wait for an add-on to be ready.
func WorkOnReadiness(addon string) Work { return "ready/" + Work(addon) }

// Failure holds work back until RetryAt.
type Failure struct {
	Cause    string    `json:"cause"`
	Attempts int       `json:"attempts"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

// Failures holds the last failure of each kind of work.
type Failures map[Work]Failure

// With returns the failures with one more attempt at this work counted. Each doubles the wait.
func (f Failures) With(work Work, cause string, now time.Time) Failures {
	const first, longest = 10 * time.Second, 15 * time.Minute
	attempts := f[work].Attempts + 1
	retryAt := now.Add(min(first<<min(attempts-1, 10), longest))
	return withEntry(f, work, Failure{Cause: cause, Attempts: attempts, RetryAt: retryAt}, true)
}

// dueNow returns the failures with their back-offs ended.
func (f Failures) dueNow() Failures {
	due := maps.Clone(f)
	for work, failure := range due {
		failure.RetryAt = time.Time{}
		due[work] = failure
	}
	return due
}
