// Package state is the model of what Keelson owns and what it was doing: the cluster, its hosts, passes and
// requests. It does no I/O; statestore keeps it.
package state

import (
	"maps"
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

// withEntry copies a map with a key set, or without it. A map that is left empty becomes nil, as it is read back.
func withEntry[K comparable, V any](old map[K]V, key K, value V, set bool) map[K]V {
	next := map[K]V{}
	maps.Copy(next, old)
	next[key] = value
	if !set {
		delete(next, key)
	}
	if len(next) == 0 {
		return nil
	}
	return next
}
