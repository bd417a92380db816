// Package state is the model of what Keelson owns and what it was doing: the cluster, its hosts, passes and
// requests. It does no I/O; statestore keeps it.
package state

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/spec"
)

// FormatVersion is the format that this release writes, and the newest that it reads. A new key raises it.
const FormatVersion = 3

// State is the content of state.json. It holds no secret. Its records are
// values: change a copy, and put it back with a Change.
type State struct {
	FormatVersion int `json:"formatVersion"`
	// Sequence is the number of the last journal entry that is folded in.
	Sequence uint64  `json:"sequence"`
	Cluster  Cluster `json:"cluster"`
	Fence    Fence   `json:"fence,omitzero"`
	// Accepted is the last commit that passed the guards.
	Accepted *Revision `json:"accepted,omitempty"`
	// Completed is the last commit whose work was all done.
	Completed *Completion     `json:"completed,omitempty"`
	Hosts     map[string]Host `json:"hosts"`
	// Objects are the Kubernetes objects that add-ons have applied.
	Objects []Object `json:"objects,omitempty"`
}

// Recovered reports whether no commit has been accepted since a recovery.
func (s *State) Recovered() bool { return s.Accepted != nil && s.Accepted.Recovered }

// StoredDigests lists the commits whose content must be among the secrets.
func (s *State) StoredDigests() (digests []string) {
	if s.Accepted != nil {
		digests = append(digests, s.Accepted.Digest)
	}
	if restore := s.Cluster.Restore; restore != nil && restore.Previous != nil {
		digests = append(digests, restore.Previous.Digest)
	}
	return slices.Compact(digests)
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
	// InitialCluster are the first members of etcd, which must all start with the same list.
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

// Cleanup is a cleanup that waits for its machine to return.
type Cleanup struct {
	ClusterID string        `json:"clusterID"`
	Host      spec.Host     `json:"host"`
	DataDirs  spec.DataDirs `json:"dataDirs"`
	Since     time.Time     `json:"since"`
	Failures  Failures      `json:"failures,omitempty"`
}

// Same reports whether both are for one machine.
func (d Cleanup) Same(other Cleanup) bool {
	return d.ClusterID == other.ClusterID && d.Host.Name == other.Host.Name &&
		d.Host.Address == other.Host.Address && d.Host.SSH.Port == other.Host.SSH.Port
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

// Revision is a cluster file as one commit had it.
type Revision struct {
	Commit string `json:"commit"`
	// Digest covers the spec and the files that it names.
	Digest string        `json:"digest"`
	Spec   *spec.Cluster `json:"spec"`
	// Render is the version of the templates under which it was accepted. It is 0 where that is not known.
	Render int `json:"render,omitempty"`
	// Time is when the commit was made. It stands in for a history that is not at hand.
	Time time.Time `json:"time,omitzero"`
	// Branch is the last branch that was followed, where that is known.
	Branch string `json:"branch,omitempty"`
	// Unseen counts the parts of add-ons that the stored copy lacks, for want of a key or a chart.
	Unseen int `json:"unseen,omitempty"`
	// Recovered is set from a recovery until a commit passes the guards. Spec then only describes the cluster.
	Recovered bool `json:"recovered,omitempty"`
}

// Completion is the baseline that removals are counted from.
type Completion struct {
	Commit string                 `json:"commit"`
	Digest string                 `json:"digest"`
	Time   time.Time              `json:"time"`
	Roles  map[string][]spec.Role `json:"roles"`
	// Render is the version of the templates with which the work was done.
	Render int `json:"render,omitempty"`
}

// Host is a machine that Keelson has claimed, or is about to.
type Host struct {
	// Entry is the host as the file last had it, with its internal address filled in.
	Entry spec.Host `json:"entry"`
	// Roles are the roles that it holds, which trail those of Entry.
	Roles    map[spec.Role]RoleStatus `json:"roles"`
	PodCIDR  netip.Prefix             `json:"podCIDR,omitzero"`
	Versions Versions                 `json:"versions"`
	// Image is the image that the host joined with.
	Image string `json:"image,omitempty"`
	// Claimed is set from just before the marker is written until it is gone again. An inherited host has it
	// too, and no marker.
	Claimed bool `json:"claimed,omitempty"`
	// Node is set while the host may have a Node.
	Node bool `json:"node,omitempty"`
	// Takeover is its part in the adoption that is under way.
	Takeover Takeover `json:"takeover,omitzero"`
	// Member is set for as long as it has an etcd member that another installer added.
	Member Member `json:"member,omitzero"`
	// PendingHooks lists the events whose hooks are still to run.
	PendingHooks []spec.Event `json:"owes,omitempty"`
	// Reboot is set while a requested reboot is due. RebootFrom is the boot ID that it ends, once it has begun.
	Reboot     bool   `json:"reboot,omitempty"`
	RebootFrom string `json:"rebootFrom,omitempty"`
	// RebootRequest is the ID of the request for the reboot.
	RebootRequest string `json:"rebootRequest,omitempty"`
	// RebootedUnasked is when Keelson last rebooted it with no request, because its system asked for that.
	RebootedUnasked time.Time `json:"rebootedUnasked,omitzero"`
	// Unproven is what has happened to its Node since pods were last shown to work there.
	Unproven Unproven `json:"unproven,omitempty"`
	// Plugin is its stage in a move to another network plugin.
	Plugin NodePlugin `json:"plugin,omitzero"`
	// Defragmented is when Keelson last defragmented its etcd member.
	Defragmented time.Time `json:"defragmented,omitzero"`
	// Rewound is set when its disk was put back to an earlier time, until its etcd member is sound again.
	Rewound  bool     `json:"rewound,omitempty"`
	Failures Failures `json:"failures,omitempty"`
}

// Unproven is why a Node is due for the proof that pods work.
type Unproven string

// The reasons.
const (
	UnprovenJoin   Unproven = "join"
	UnprovenChange Unproven = "change"
)

// Held lists the roles that the host holds, whatever their status, in the order of spec.Roles.
func (h Host) Held() []spec.Role {
	return slices.DeleteFunc(spec.Roles(), func(role spec.Role) bool { return h.Roles[role] == "" })
}

// ImageDiffers reports whether an entry asks for another image than the host has. The first that it names is taken for
// that.
func (h Host) ImageDiffers(entry spec.Host) bool {
	return h.Image != "" && entry.Image != "" && entry.Image != h.Image
}

// With returns the host with a role's status set, or without the role for an empty status.
func (h Host) With(role spec.Role, status RoleStatus) Host {
	roles := make(map[spec.Role]RoleStatus, len(h.Roles)+1)
	maps.Copy(roles, h.Roles)
	roles[role] = status
	if status == "" {
		delete(roles, role)
	}
	h.Roles = roles
	return h
}

// RoleStatus is how far a host has come with a role.
type RoleStatus string

// The statuses, in the order of a role's life.
const (
	// Founding is Joining for the hosts that a cluster is created with.
	Founding RoleStatus = "founding"
	Joining  RoleStatus = "joining"
	// Up means that the role's services have started; Active, that the join was verified.
	Up      RoleStatus = "up"
	Active  RoleStatus = "active"
	Leaving RoleStatus = "leaving"
	// Aborted means that the join failed, and is to be rolled back or tried again.
	Aborted RoleStatus = "aborted"
)

// Serves reports whether the role's services have started and are not on their way out.
func (s RoleStatus) Serves() bool { return s == Up || s == Active }

// Versions are the releases that a host runs.
type Versions struct {
	Etcd         spec.Version `json:"etcd,omitzero"`
	ControlPlane spec.Version `json:"controlPlane,omitzero"`
	Node         spec.Version `json:"node,omitzero"`
}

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
	// The rest belong to no host.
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
)

// Failures holds the last failure of each kind of work.
type Failures map[Work]Failure

// With returns the failures with one more attempt at this work counted. Each doubles the wait.
func (f Failures) With(work Work, cause string, now time.Time) Failures {
	const first, longest = 10 * time.Second, 15 * time.Minute
	attempts := f[work].Attempts + 1
	next := Failures{}
	maps.Copy(next, f)
	next[work] = Failure{Cause: cause, Attempts: attempts, RetryAt: now.Add(min(first<<min(attempts-1, 10), longest))}
	return next
}

// Failure holds work back until RetryAt.
type Failure struct {
	Cause    string    `json:"cause"`
	Attempts int       `json:"attempts"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

// Empty is the state of a cluster that has not been created.
func Empty() *State {
	return &State{FormatVersion: FormatVersion, Hosts: map[string]Host{}}
}

// Clone copies the state and its map of hosts, and shares the records.
func (s *State) Clone() *State {
	clone := *s
	clone.Hosts = make(map[string]Host, len(s.Hosts))
	maps.Copy(clone.Hosts, s.Hosts)
	return &clone
}
