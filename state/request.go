package state

import (
	"slices"
	"strings"
	"time"
)

// Request is something that a person asked of the next pass.
type Request struct {
	// ID is set by the inbox; IDs sort by age.
	ID   string      `json:"id"`
	Time time.Time   `json:"time"`
	Kind RequestKind `json:"kind"`
	// By is who asked, as their own machine names them.
	By string `json:"by,omitempty"`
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
	// Subject is the ID of the request that is cancelled, or challenged.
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
	// RequestAdopt takes over Hosts, or with none, all that an old installer still has.
	RequestAdopt       RequestKind = "adopt"
	RequestAdoptUndo   RequestKind = "adopt-undo"
	RequestAdoptFinish RequestKind = "adopt-finish"
	// RequestChallenge is left by a pass, and taken out by the command that made its Subject.
	RequestChallenge RequestKind = "challenge"
)

// KeyKind is a long-lived key that can be rotated.
type KeyKind string

// The keys that can be rotated.
const (
	KeyCA             KeyKind = "ca"
	KeyServiceAccount KeyKind = "service-account"
	KeyEncryption     KeyKind = "encryption"
)

// AsksForWork reports whether the request is one that a command follows to its end. The others only steer.
func (r Request) AsksForWork() bool {
	return slices.Contains([]RequestKind{
		RequestDestroy, RequestReboot, RequestRotate, RequestSnapshot, RequestRestore, RequestRecoverEtcd,
	}, r.Kind) || r.Kind.SteersAdoption()
}

// SteersAdoption reports whether the request says where an adoption is headed.
func (k RequestKind) SteersAdoption() bool {
	return k == RequestAdopt || k == RequestAdoptUndo || k == RequestAdoptFinish
}

// Destructive reports whether a person had to confirm the request. That holds for the moment, and
// not for a later pass: until one begins the work, the request lives only as long as its command.
func (r Request) Destructive() bool {
	return r.Kind == RequestDestroy || r.Kind == RequestRestore || r.Kind == RequestRecoverEtcd ||
		slices.Contains(r.Keys, KeyCA) || slices.Contains(r.Keys, KeyServiceAccount) || r.Kind.SteersAdoption()
}

// String names the request, as in "reboot web-1 web-2".
func (r Request) String() string {
	words := append([]string{string(r.Kind), r.Plan, r.Snapshot, r.Subject}, r.Hosts...)
	for _, key := range r.Keys {
		words = append(words, string(key))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// Cancels reports whether one of the requests cancels the one with this ID.
func Cancels(requests []Request, id string) bool {
	return slices.ContainsFunc(requests, func(r Request) bool { return r.Kind == RequestCancel && r.Subject == id })
}

// RequestTime is the layout of the time that starts a request's ID. A random part follows, which tells submitters
// apart.
const RequestTime = "20060102T150405.000000000Z"
