// Package quorum says whether etcd can bear a change. The planner asks it of
// the observation, and the executor again of a fresh one just before acting.
package quorum

import (
	"errors"
	"fmt"
	"strings"

	"keelson.dev/keelson/internal/facts"
)

// ErrOnlyMember is why the last voter cannot be removed.
var ErrOnlyMember = errors.New("it is etcd's only member")

const tooFew = "only %d of %d members would be healthy, which is no quorum (%s)"

// Of is how many of so many voters make a quorum.
func Of(voters int) int { return voters/2 + 1 }

type tally struct {
	voters, healthy int
	down            []string
}

// count leaves out the member with this ID. Members that Keelson does not know count like any other.
func count(etcd facts.Etcd, except uint64) tally {
	var t tally
	for _, member := range etcd.Members {
		switch {
		case member.Learner || member.ID == except:
			continue
		case member.Healthy:
			t.healthy++
		default:
			t.down = append(t.down, member.Label())
		}
		t.voters++
	}
	return t
}

func (t tally) absent() string { return "down: " + strings.Join(t.down, ", ") }

// Present is an error when etcd has no quorum.
func Present(etcd facts.Etcd) error {
	switch {
	case etcd.Quorum:
		return nil
	case len(etcd.Members) == 0:
		return fmt.Errorf("etcd has no quorum (%s)", etcd.Problem)
	}
	// Without quorum no member is healthy. Those that told their version are at least running.
	var silent []string
	for _, member := range etcd.Members {
		if !member.Learner && member.Version.IsZero() {
			silent = append(silent, member.Label())
		}
	}
	if len(silent) == 0 {
		return errors.New("etcd has no quorum (its members run, but do not agree on a leader)")
	}
	return fmt.Errorf("etcd has no quorum (%s)", tally{down: silent}.absent())
}

// CanAdd checks the addition of a member at a peer URL, or its promotion.
func CanAdd(etcd facts.Etcd, peerURL string) error {
	if err := Present(etcd); err != nil {
		return err
	}
	if t := count(etcd, 0); len(t.down) > 0 {
		return fmt.Errorf("etcd takes no new member while one is down (%s)", t.absent())
	}
	for _, member := range etcd.Members {
		if member.Learner && member.PeerURL != peerURL {
			return fmt.Errorf("etcd takes one learner at a time, and %s is one", member.Label())
		}
	}
	return nil
}

// CanRemove checks the removal of a member.
func CanRemove(etcd facts.Etcd, id uint64) error {
	if err := Present(etcd); err != nil {
		return err
	}
	switch rest := count(etcd, id); {
	case rest.voters == 0:
		return ErrOnlyMember
	case rest.healthy < Of(rest.voters):
		return fmt.Errorf(tooFew, rest.healthy, rest.voters, rest.absent())
	}
	return nil
}

// CanRestart checks that a member can stop for a moment. One that is down
// already can, and so can one of one or two, where there is no other way.
func CanRestart(etcd facts.Etcd, id uint64) error {
	all, rest := count(etcd, 0), count(etcd, id)
	if rest.healthy == all.healthy && len(etcd.Members) > 0 {
		return nil
	}
	if err := Present(etcd); err != nil {
		return err
	}
	if Outage(etcd) || rest.healthy >= Of(all.voters) {
		return nil
	}
	return fmt.Errorf(tooFew, rest.healthy, all.voters, rest.absent())
}

// Outage reports whether etcd is too small to stay up through a restart.
func Outage(etcd facts.Etcd) bool { return count(etcd, 0).voters <= 2 }
