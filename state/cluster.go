package state

import (
	"net/netip"
	"time"

	"keelson.dev/keelson/spec"
)

// Cluster is what is known of the cluster as a whole.
type Cluster struct {
	ID    string `json:"id,omitempty"`
	Phase Phase  `json:"phase,omitempty"`
	// Generation counts completed changes.
	Generation int `json:"generation"`
	// KeyGeneration is the oldest generation of keys that the secrets may have.
	KeyGeneration int       `json:"keyGeneration,omitempty"`
	Paused        *Pause    `json:"paused,omitempty"`
	Approval      *Approval `json:"approval,omitempty"`
	// Adoption is set until the takeover of another installer's cluster is finished or undone.
	Adoption *Adoption `json:"adoption,omitempty"`
	// InitialCluster has the first members of etcd, which must all start with the same list.
	InitialCluster map[string]netip.Addr `json:"founders,omitempty"`
	// Cleanups lists machines that left the cluster and could not be cleaned.
	Cleanups []Cleanup `json:"owed,omitempty"`
	// Leftovers lists the machines that still have etcd data or snapshots from a role that they have lost.
	Leftovers []Leftover `json:"leftovers,omitempty"`
	// Destruction is set while the phase is Destroying, unless an older release began that, and until
	// the purge of a cluster that has ended begins.
	Destruction *Destruction `json:"destruction,omitempty"`
	// Restore is the snapshot that is being restored.
	Restore *Restore `json:"restore,omitempty"`
	// Restored is the token of the last restore.
	Restored string `json:"restored,omitempty"`
	// PruneNodes is set after a restore, until the Nodes that it brought back without their hosts are deleted.
	PruneNodes bool `json:"pruneNodes,omitempty"`
	// Refresh is set after a restore, until pods work with the restored data.
	Refresh *Refresh `json:"refresh,omitempty"`
	// Rotation is set from the first stage of a rotation of keys until it is over.
	Rotation *Rotation `json:"rotation,omitempty"`
	// RotationRequest is the request for a rotation of keys, until that is over.
	RotationRequest *Request `json:"rotationRequest,omitempty"`
	// VirtualIP is the floating address, once a host has been seen to hold it.
	VirtualIP netip.Addr `json:"virtualIP,omitzero"`
	// Network is how the routed plugin carries pods' packets.
	Network PodNetwork `json:"network,omitzero"`
	// Storage is the unfinished work on Ceph, by host.
	Storage map[string]Storage `json:"storage,omitempty"`
	// Releases are the Helm releases of add-ons.
	Releases map[ReleaseID]Release `json:"releases,omitempty"`
	// ChartChecksums has, by add-on, those of the published charts whose objects a kustomization has applied.
	ChartChecksums map[string]Checksums `json:"chartChecksums,omitempty"`
	// Failures holds back work that belongs to no host.
	Failures Failures `json:"failures,omitempty"`
}

// Phase is where a cluster stands in its life.
type Phase string

// The phases. A state with none has no cluster yet.
const (
	Creating    Phase = "creating"
	Running     Phase = "running"
	RollingBack Phase = "rolling-back"
	RolledBack  Phase = "rolled-back"
	Destroying  Phase = "destroying"
	Destroyed   Phase = "destroyed"
	// Returned is a cluster whose adoption was undone. It runs on under its old installer.
	Returned Phase = "returned"
)

// Exists reports whether hosts may hold a cluster of Keelson's in this phase.
func (p Phase) Exists() bool { return p != "" && p != RolledBack && p != Destroyed && p != Returned }

// Pause stops all changes until it is lifted.
type Pause struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by,omitempty"`
}

// Approval is what a person allowed: these guards, for these subjects, on the
// way to this target. It is spent when the change completes.
type Approval struct {
	Plan   string              `json:"plan"`
	Target string              `json:"target"`
	Guards map[string][]string `json:"guards"`
}

// Restore is a restore in progress.
type Restore struct {
	Snapshot string `json:"snapshot"`
	// Token tells this restore's etcd cluster from every earlier one.
	Token string `json:"token"`
	// Bump is added to the snapshot's revision, and must be the same on every member.
	Bump int64 `json:"bump,omitempty"`
	// From is set in place of Snapshot when etcd is recovered from the data of this host.
	From string `json:"from,omitempty"`
	// Discard lists the hosts whose newer or unreadable data the person has given up.
	Discard []string `json:"discard,omitempty"`
	// Etcd and Kubernetes are the releases that hosts on a newer minor release go back to.
	Etcd       spec.Version `json:"etcd,omitzero"`
	Kubernetes spec.Version `json:"kubernetes,omitzero"`
	// Request is the ID of the request for the restore.
	Request string `json:"request,omitempty"`
	// Cancellable is set until a step has disturbed the running cluster.
	Cancellable bool `json:"cancellable,omitempty"`
	// Previous is what was accepted before, for as long as the restore can be cancelled.
	// The commit that a restore has accepted may be one that only a restore can apply.
	Previous *Revision `json:"previous,omitempty"`
}

// Refresh is the work on pods that ends a restore.
type Refresh struct {
	Since time.Time `json:"since"`
	// StaleCaches is set when etcd's revision was not raised, so that watchers cannot notice the restore.
	StaleCaches bool `json:"staleCaches,omitempty"`
}

// Rotation says since when new pods get a generation of keys.
type Rotation struct {
	Generation int       `json:"generation"`
	Since      time.Time `json:"since"`
}
