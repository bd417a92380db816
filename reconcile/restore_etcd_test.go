package reconcile

import (
	"errors"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestTheSourceOfARecovery(t *testing.T) {
	newest := Survivor{Host: "b", Cluster: 1, Term: 3, Index: 90}
	older := Survivor{Host: "a", Cluster: 1, Term: 2, Index: 95}
	stranger := Survivor{Host: "d", Cluster: 2, Term: 9, Index: 999}
	away := Survivor{Host: "c", Problem: "no route to host"}
	for name, c := range map[string]struct {
		survivors []Survivor
		from      string
		hosts     []string
		words     string
	}{
		"the newest":               {[]Survivor{newest, older, away}, "", []string{"b"}, ""},
		"an older one, by name":    {[]Survivor{newest, older, away}, "a", []string{"a", "b"}, ""},
		"one that is away":         {[]Survivor{newest, away}, "c", nil, "c cannot be started from: no route to host"},
		"nobody":                   {[]Survivor{away}, "", nil, "keelson snapshot restore"},
		"two clusters":             {[]Survivor{stranger, newest}, "", nil, "choose one with --from"},
		"two clusters, and a name": {[]Survivor{stranger, newest}, "b", []string{"b"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			recovery, err := chooseSource(c.survivors, c.from)
			wantError(t, err, c.words)
			expect.Same(t, err != nil, errors.Is(err, ErrNoRecovery))
			if err == nil {
				expect.Same(t, c.hosts, recovery.Hosts())
			}
		})
	}
}

func version(text string) (parsed spec.Version) {
	if text != "" {
		parsed = expect.Must(spec.ParseVersion(text))
	}
	return parsed
}

func takenUnder(etcd, kubernetes string) snapshot.Info {
	return snapshot.Info{Description: snapshot.Description{Etcd: version(etcd), Kubernetes: version(kubernetes)}}
}

func TestARestoreGoesBackOnlyToAReleaseThatCanReadItsSnapshot(t *testing.T) {
	for _, c := range []struct{ taken, wanted, limit string }{
		{"1.33.1", "1.33.4", "1.33.4"}, {"1.32.0", "1.33.4", "1.33.4"}, {"1.34.0", "1.33.4", ""}, {"", "1.33.4", ""},
		{"1.33.1", "", ""},
	} {
		cluster := &spec.Cluster{Kubernetes: spec.Kubernetes{Version: version(c.wanted)}}
		_, limit := releasesFor(takenUnder("", c.taken), cluster)
		expect.Same(t, version(c.limit), limit)
	}
}

func TestTheRevisionIsRaisedOnEveryMemberOrOnNone(t *testing.T) {
	for _, c := range []struct {
		member, wanted string
		bump           bool
	}{
		{"3.5.16", "", true},
		{"3.4.27", "3.6.0", true},
		{"3.4.23", "3.5.16", false},
		{"3.5.16", "3.4.23", false},
		{"3.5.9", "", false},
	} {
		current := withOneMember()
		current.Hosts["cp-2"] = state.Host{
			Roles: statusByRole{spec.RoleEtcd: state.Active}, Versions: state.Versions{Etcd: version(c.member)},
		}
		expect.Same(t, c.bump, canBump(current, &spec.Cluster{Etcd: spec.Etcd{Version: version(c.wanted)}}))
	}
}
