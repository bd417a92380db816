package quorum_test

import (
	"fmt"
	"regexp"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
)

// etcd has a member for each letter: up, down, unknown (?), or a learner. Their IDs count from 1.
func etcd(members string) facts.Etcd {
	seen := facts.Etcd{Problem: "no member answers"}
	lead := 0
	for _, kind := range members {
		lead += map[rune]int{'u': 1, 'd': -1, '?': -1}[kind]
	}
	seen.Quorum = facts.Known(lead > 0)
	for i, kind := range members {
		member := facts.Member{
			ID:      uint64(i + 1),
			Name:    fmt.Sprint("m", i+1),
			PeerURL: fmt.Sprint("url", i+1),
			Learner: kind == 'l',
			Unknown: kind == '?',
		}
		if kind == 'u' || kind == 'l' {
			member.Healthy = seen.HasQuorum()
			member.Version = spec.DefaultEtcdVersion()
		}
		seen.Members = append(seen.Members, member)
	}
	return seen
}

func TestWhatEtcdCanBear(t *testing.T) {
	// The first member is the one that is removed or restarted.
	for _, c := range []struct {
		members              string
		add, remove, restart bool
	}{
		{"", false, false, false},
		{"u", true, false, true},
		{"ul", false, false, true},
		{"lu", false, true, true},
		{"uu", true, true, true},
		{"ud", false, false, true},
		{"uuu", true, true, true},
		{"uud", false, false, false},
		{"duu", false, true, true},
		{"udd", false, false, true},
		{"uudl", false, false, false},
		{"uuud", false, true, false},
		{"uuuud", false, true, true},
		{"uuudd", false, false, false},
		{"duuud", false, true, true},
		{"?uu", false, true, true},
		{"uu?", false, false, false},
		{"?ud", false, false, false},
	} {
		seen := etcd(c.members)
		got := [3]bool{
			quorum.CanAdd(seen, "new") == nil, quorum.CanRemove(seen, 1) == nil, quorum.CanRestart(seen, 1) == nil,
		}
		if want := [3]bool{c.add, c.remove, c.restart}; got != want {
			t.Errorf("%q: add, remove and restart are %v, want %v", c.members, got, want)
		}
	}
}

func TestALearnerIsNoObstacleToItsOwnPromotion(t *testing.T) {
	if err := quorum.CanAdd(etcd("ul"), "url2"); err != nil {
		t.Error(err)
	}
}

func TestErrorsNameWhatIsDown(t *testing.T) {
	split := etcd("uuu")
	split.Quorum = facts.Known(false)
	for want, err := range map[string]error{
		"etcd has no quorum (no member answers)":                              quorum.Present(etcd("")),
		"etcd has no quorum (down: m2, m3)":                                   quorum.Present(etcd("udd")),
		"etcd has no quorum (its members run, but do not agree on a leader)":  quorum.Present(split),
		"etcd takes no new member while one is down (down: m3)":               quorum.CanAdd(etcd("uud"), "new"),
		"only 1 of 2 members would be healthy, which is no quorum (down: m3)": quorum.CanRemove(etcd("uud"), 1),
	} {
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestQuorumIsLostOnlyWhenTooFewMayBeHealthy(t *testing.T) {
	for members, want := range map[string]string{
		"": "unknown", "?": "unknown", "d": "lost", "???": "unknown", "??d": "unknown", "?dd": "lost", "?d": "lost",
		"??ddd": "lost", "uu?": "held",
	} {
		got := "unknown"
		if has, known := quorum.Judge(etcd(members).Members).Get(); known {
			got = map[bool]string{true: "held", false: "lost"}[has]
		}
		if got != want {
			t.Errorf("%q: quorum is %s, want %s", members, got, want)
		}
	}
}

func TestOnlyALostQuorumIsAdvisedAWayThatLosesData(t *testing.T) {
	ways := regexp.MustCompile(`members back|etcd recover|snapshot restore`)
	expect.Same(t, []string{"members back", "etcd recover", "snapshot restore"},
		ways.FindAllString(quorum.Advice(facts.Known(false)), -1))
	unknown := facts.Etcd{Quorum: facts.Unknown[bool]("no route")}
	expect.Same(t, "", ways.FindString(quorum.Advice(unknown.Quorum)))
	expect.Same(t, "etcd's quorum is unknown (no route)", quorum.Present(unknown).Error())
}
