// Package wal reads how far a member's raft log goes, from etcd's write-ahead
// log. The database cannot tell: it trails the log, by acknowledged writes too.
// The package opens no file and changes none: callers bring and take the bytes.
package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// ErrDamaged is a log that etcd itself would not start on.
var ErrDamaged = errors.New("its log is damaged")

// Position is the last entry of a log.
type Position struct {
	// Cluster is etcd's cluster ID. Positions in different clusters say nothing about each other.
	Cluster     uint64
	Term, Index uint64
}

// Compare orders logs as a raft election does: the greater has every committed entry that the lesser has.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index))
}

// Log is the end of a member's log.
type Log struct {
	Position
	// File is the last file. Its first Size bytes are whole records.
	File string
	Size int64

	member uint64
	state  hardState
	crc    uint32
}

// Read finds the end of the log that is made of these files. It opens no more of them than it must.
func Read(files []string, open func(name string) io.ReadCloser) (Log, error) {
	var log Log
	var snapshot Position
	for _, name := range slices.Backward(slices.Sorted(slices.Values(files))) {
		content := open(name)
		found, err := scan(content)
		content.Close()
		if err != nil {
			return Log{}, fmt.Errorf("%w (%s)", err, name)
		}
		if log.File == "" {
			log = Log{File: name, Size: found.size, member: found.member, state: found.state, crc: found.crc}
			log.Cluster = found.cluster
		}
		// A snapshot beyond the commit index is one whose arrival was cut short.
		for _, candidate := range found.snapshots {
			if candidate.Index <= log.state.commit && candidate.Compare(snapshot) > 0 {
				snapshot = candidate
			}
		}
		if found.last.Index > 0 {
			log.Term, log.Index = found.last.Term, found.last.Index
			break
		}
	}
	// A follower that has fallen far behind is sent a snapshot in place of entries.
	if snapshot.Compare(log.Position) > 0 {
		log.Term, log.Index = snapshot.Term, snapshot.Index
	}
	if log.Index == 0 || log.Cluster == 0 {
		return Log{}, fmt.Errorf("%w: it has no entry", ErrDamaged)
	}
	return log, nil
}

// CommitAll gives the records that, written at Size, have etcd take the whole log as committed.
//
// With --force-new-cluster, etcd drops the entries beyond its commit index. A follower learns that index only
// after the client has had its answer, and does not sync it, so those entries can be acknowledged writes.
// A learner must also be promoted, since it could never elect itself; etcd ignores the promotion of a voter.
func (l Log) CommitAll(promote bool) []byte {
	state := hardState{term: max(l.state.term, l.Term), commit: l.Index}
	if state.term == l.state.term {
		state.vote = l.state.vote
	}
	out := encoder{crc: l.crc}
	if promote {
		state.commit++
		out.record(entryRecord, promotion(l.member, state.term, state.commit))
	}
	out.record(stateRecord, state.encode())
	return out.bytes
}
