package state

import "time"

// Request is something that a person asked of the next pass.
type Request struct {
	// ID is set by the inbox; IDs sort by age.
	ID   string      `json:"id"`
	Time time.Time   `json:"time"`
	Kind RequestKind `json:"kind"`
	// Plan is the plan to approve. A restore may bring several, with spaces between them.
	Plan string `json:"plan,omitempty"`
	// Reason says why the cluster is paused.
	Reason string `json:"reason,omitempty"`
	// Hosts are the hosts to reboot or forget.
	Hosts []string `json:"hosts,omitempty"`
	// Snapshot is the snapshot to save or restore.
	Snapshot string `json:"snapshot,omitempty"`
	// Keys are the keys to rotate beside the leaf certificates.
	Keys []KeyKind `json:"keys,omitempty"`
	// Purge has a destruction take etcd's data and snapshots too.
	Purge bool `json:"purge,omitempty"`
	// SkipHooks has a destruction go on without its hooks.
	SkipHooks bool `json:"skipHooks,omitempty"`
	// Subject is the ID of the request that is cancelled, or whose command is asked for or answers.
	Subject string `json:"subject,omitempty"`
	// ClusterID ties a request to the cluster that it was made for.
	ClusterID string `json:"clusterID,omitempty"`
}

// RequestKind is what a request asks for.
type RequestKind string

// The kinds of request.
const (
	RequestApprove  RequestKind = "approve"
	RequestPause    RequestKind = "pause"
	RequestResume   RequestKind = "resume"
	RequestRetry    RequestKind = "retry"
	RequestForget   RequestKind = "forget"
	RequestDestroy  RequestKind = "destroy"
	RequestReboot   RequestKind = "reboot"
	RequestRotate   RequestKind = "rotate"
	RequestSnapshot RequestKind = "snapshot"
	RequestRestore  RequestKind = "restore"
	// RequestRecoverEtcd starts etcd anew from the first of Hosts. The newer data of the others is given up.
	RequestRecoverEtcd RequestKind = "recover-etcd"
	RequestCancel      RequestKind = "cancel"
)

// KeyKind is a long-lived key that can be rotated.
type KeyKind string

// The keys that can be rotated.
const (
	KeyCA             KeyKind = "ca"
	KeyServiceAccount KeyKind = "service-account"
	KeyEncryption     KeyKind = "encryption"
)
