//go:build lab

package rook

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Kind is a kind of event.
type Kind string

// The subject of these is a Deployment's name.
const (
	Created    Kind = "created"
	Deleted    Kind = "deleted"
	Labelled   Kind = "labelled"
	Unlabelled Kind = "unlabelled"
	ScaledDown Kind = "scaled down"
	ScaledUp   Kind = "scaled up"
	// Reverted is the operator scaling up a Deployment that lacked the label.
	Reverted Kind = "reverted"
	PodReady Kind = "pod ready"
	PodGone  Kind = "pod gone"
)

// The subject of these is a Node's name.
const (
	NodeAdded   Kind = "node added"
	Cordoned    Kind = "cordoned"
	Uncordoned  Kind = "uncordoned"
	NodeDeleted Kind = "node deleted"
)

// The subject of these is a daemon, such as "osd.0" or "mon.a".
const (
	DaemonStarted Kind = "daemon started"
	DaemonStopped Kind = "daemon stopped"
	FailedOver    Kind = "failed over"
	Purged        Kind = "purged"
)

// Other events.
const (
	// Command has the arguments of ceph in a pod, less those that name its configuration. It is recorded as it begins.
	Command Kind = "ceph"
	// JobRun has the arguments of rook.
	JobRun Kind = "job"
	// Health has what the CephCluster newly reports, such as "HEALTH_OK".
	Health Kind = "health"
	// Problem has an error of the controller's.
	Problem Kind = "problem"
)

// Event is something that happened. Node is where, if it has a place.
type Event struct {
	Time          time.Time
	Kind          Kind
	Subject, Node string

	revision int64
}

// String is the kind and the subject, such as "scaled down rook-ceph-osd-0" or "ceph osd out 0".
func (e Event) String() string { return string(e.Kind) + " " + e.Subject }

// Events are in the order in which they happened.
type Events []Event

func (events Events) String() string {
	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, "%s %-6s %s\n", e.Time.Format("15:04:05.000"), e.Node, e)
	}
	return text.String()
}

// Index finds the first event whose String begins with these whole words, or returns -1.
func (events Events) Index(words string) int {
	return slices.IndexFunc(events, func(e Event) bool { return strings.HasPrefix(e.String()+" ", words+" ") })
}

// InOrder checks that there are such events, each after the one before. Others may lie between.
func (events Events) InOrder(wanted ...string) error {
	rest := events
	for i, words := range wanted {
		at := rest.Index(words)
		if at < 0 {
			return fmt.Errorf("no event %q after %q in:\n%s", words, wanted[:i], events)
		}
		rest = rest[at+1:]
	}
	return nil
}

func (r *Rook) record(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.Time = time.Now()
	// Watches may overtake each other. All are of one etcd, whose revisions give the true order.
	at := slices.IndexFunc(r.events, func(other Event) bool { return e.revision > 0 && other.revision > e.revision })
	if at < 0 {
		at = len(r.events)
	}
	r.events = slices.Insert(r.events, at, e)
}

// Events are those since Start or Reset.
func (r *Rook) Events() Events {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// MostHostsDown is the most Nodes that have had an OSD or monitor stopped at
// one time, since Start or Reset. One that was purged or failed over counts no longer.
func (r *Rook) MostHostsDown() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mostDown
}

// Reset forgets the events, and counts hosts anew.
func (r *Rook) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events, r.mostDown = nil, 0
	r.countDown()
}
