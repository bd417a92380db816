// Package quorum says whether etcd can bear a change. The planner asks it of
// the observation, and the executor again of a fresh one just before acting.
package quorum

import (
	"errors"
	"fmt"
	"slices"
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
	down, unknown   []string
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
		case member.Unknown:
			t.unknown = append(t.unknown, member.Label())
		default:
			t.down = append(t.down, member.Label())
		}
		t.voters++
	}
	return t
}

func (t tally) absent() string {
	var parts []string
	if len(t.down) > 0 {
		parts = append(parts, "down: "+strings.Join(t.down, ", "))
	}
	if len(t.unknown) > 0 {
		parts = append(parts, "unknown: "+strings.Join(t.unknown, ", "))
	}
	return strings.Join(parts, "; ")
}

// Judge says whether etcd has quorum, by its members' health. It is lost only
// if the voters that are healthy, or may be, are too few.
func Judge(members []facts.Member) facts.Observed[bool] {
	voters := 0
	var doubts []string
	for _, member := range members {
		switch {
		case member.Learner:
			continue
		case member.Healthy:
			// A linearizable read through one member proves it.
			return facts.Known(true)
		case member.Unknown:
			doubts = append(doubts, member.Label()+": "+member.Problem)
		}
		voters++
	}
	switch {
	case voters == 0:
		return facts.Unknown[bool]("no etcd member is known")
	case len(doubts) < Of(voters):
		return facts.Known(false)
	}
	return facts.Unknown[bool](strings.Join(doubts, "; "))
}

// Advice says what to do about an etcd that is not known to have quorum. The
// ways that lose data come last, and are not named at all on a mere doubt.
func Advice(has facts.Observed[bool]) string {
	if !has.Known() {
		return "etcd may be healthy, so first check this machine's network, and SSH and TCP forwarding to the " +
			"etcd hosts"
	}
	return "bring its members back; if they are lost for good, run `keelson etcd recover`, " +
		"or if none has its data, `keelson snapshot restore`"
}

// Present is an error unless etcd is known to have quorum.
func Present(etcd facts.Etcd) error {
	switch {
	case etcd.HasQuorum():
		return nil
	case !etcd.Quorum.Known():
		return fmt.Errorf("etcd's quorum is unknown (%s)", etcd.Quorum.Why())
	case len(etcd.Members) == 0:
		return fmt.Errorf("etcd has no quorum (%s)", etcd.Problem)
	}
	// Without quorum no member is healthy. Those that told their version are at least running.
	running := func(member facts.Member) bool { return !member.Version.IsZero() }
	silent := count(facts.Etcd{Members: slices.DeleteFunc(slices.Clone(etcd.Members), running)}, 0)
	if silent.voters == 0 {
		return errors.New("etcd has no quorum (its members run, but do not agree on a leader)")
	}
	return fmt.Errorf("etcd has no quorum (%s)", silent.absent())
}

// CanAdd checks the addition of a member at a peer URL, or its promotion.
func CanAdd(etcd facts.Etcd, peerURL string) error {
	if err := Present(etcd); err != nil {
		return err
	}
	if t := count(etcd, 0); t.healthy < t.voters {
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

// CanRestart checks that a member can stop for a moment. One that is known to be down
// already can, and so can one of one or two, where there is no other way.
func CanRestart(etcd facts.Etcd, id uint64) error {
	all, rest := count(etcd, 0), count(etcd, id)
	if rest.healthy == all.healthy && len(rest.unknown) == len(all.unknown) && len(etcd.Members) > 0 {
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
