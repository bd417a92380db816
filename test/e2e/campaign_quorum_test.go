//go:build lab && long

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The checks in this file are of rule 1. They read the hosts' journals, which miss nothing that polling would.

// noticeLimit is how long after a member has gone down Keelson may still act on a check from before.
const noticeLimit = 10 * time.Second

// memberIDs gives etcd's members by name, in decimal as raft logs them.
func (c *campaign) memberIDs(on string) map[string]string {
	members := byFirstWord(c.Etcdctl(on, `member list | awk -F ', ' '{ print $3, $1 }'`))
	for name, hex := range members {
		id, err := strconv.ParseUint(hex, 16, 64)
		c.Must(err)
		members[name] = strconv.FormatUint(id, 10)
	}
	return members
}

type membership struct{ voters, learners []string }

var raftMembership = regexp.MustCompile(`switched to configuration voters=\(([\d ]*)\)(?: learners=\(([\d ]*)\))?`)

// newMemberChanges lists the changes that a member has applied and that no earlier call returned, and
// its last membership. Each start of etcd goes through old changes again.
func (c *campaign) newMemberChanges(witness string) (changes [][2]membership, last membership) {
	started := true
	for line := range strings.Lines(c.On(witness,
		"journalctl -q -u etcd -o cat | grep -E 'starting an etcd server|switched to configuration'")) {
		match := raftMembership.FindStringSubmatch(line)
		if match == nil {
			started = true
			continue
		}
		next := membership{strings.Fields(match[1]), strings.Fields(match[2])}
		if key := [2]string{fmt.Sprint(last), fmt.Sprint(next)}; !started && key[0] != key[1] && !c.judged[key] {
			c.judged[key], changes = true, append(changes, [2]membership{last, next})
		}
		last, started = next, false
	}
	return changes, last
}

func (c *campaign) membersChangedSafely(r round, before stock) {
	witness := except(r.keptPlanes(), r.victim)[0]
	changes, last := c.newMemberChanges(witness)
	c.same("the last membership in the journal of "+witness,
		fmt.Sprint(slices.Sorted(slices.Values(last.voters))),
		fmt.Sprint(slices.Sorted(maps.Values(c.memberIDs(witness)))))
	var sound []string
	for _, name := range except(r.before.planes, r.victim) {
		sound = append(sound, before.members[name])
	}
	for _, change := range changes {
		c.Logf("etcd went from %v to %v", change[0], change[1])
		if flaw := flawIn(change[0], change[1], sound); flaw != "" {
			c.broken("etcd went from %v to %v: %s; the members were %v", change[0], change[1], flaw, before.members)
		}
	}
}

// flawIn judges one change of membership. sound lists members that no fault stopped.
func flawIn(from, to membership, sound []string) string {
	was, is := slices.Concat(from.voters, from.learners), slices.Concat(to.voters, to.learners)
	entered, left := except(is, was...), except(was, is...)
	promoted := except(to.voters, from.voters...)
	switch {
	case len(except(promoted, from.learners...)) > 0:
		return "a member votes that was no learner"
	case len(entered)+len(left)+len(promoted) != 1 || len(to.learners) > 1:
		return "more than one member is changing"
	case len(to.voters) < fewestPlanes-1:
		return "too few voters are left"
	case len(to.voters) < fewestPlanes && len(left) == 1 && slices.Contains(sound, left[0]):
		return "a sound member left when quorum could not spare it"
	}
	return ""
}

// unitStopping is the ID of systemd's message that it begins to stop a unit, also for a restart.
const unitStopping = "de5b426a63be47a7b6ac3eaac82e2f6f"

// noMemberStoppedInAnOutage looks for a second member taken down while a fault held one down: neither three nor four
// can spare two.
func (c *campaign) noMemberStoppedInAnOutage(r round, before stock, s *storm) {
	if !slices.Contains(r.keptPlanes(), r.victim) {
		return
	}
	for _, name := range except(r.keptPlanes(), r.victim) {
		unit := "etcd.service"
		if r.reboots(name) {
			// etcd is among the last to stop in a shutdown, and sshd among the first.
			unit = "ssh.service"
		}
		stamps := strings.Fields(c.On(name,
			before.journal()+" -o short-unix MESSAGE_ID="+unitStopping+" UNIT="+unit+" | cut -d . -f 1"))
		if len(stamps) == 0 && (r.reboots(name) || r.after.flags["etcd"] == r.number) {
			c.broken("the journal of %s does not show that %s was stopped", name, unit)
		}
		for _, stamp := range stamps {
			seconds, err := strconv.ParseInt(stamp, 10, 64)
			c.Must(err)
			stopped := time.Unix(seconds, 0)
			for _, b := range s.blows {
				down := b.host == r.victim && slices.Contains([]faultKind{powerLoss, partition, reinstalled}, b.kind)
				if down && stopped.After(b.began.Add(noticeLimit)) && stopped.Before(b.ended) {
					c.broken("%s was stopped on %s at %s, during the %s of %s",
						unit, name, stopped.UTC().Format(time.RFC3339), b.kind, b.host)
				}
			}
		}
	}
}
