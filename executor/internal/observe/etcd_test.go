package observe

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// sighting is what SSH, a tunnel and etcd show of one member.
type sighting struct {
	host facts.Host
	dial error
	// answer is nil for a member that gave none.
	answer *facts.Member
}

func TestWhenQuorumIsLostAndWhenItIsUnknown(t *testing.T) {
	runs := facts.Host{Access: facts.Reachable, Units: map[string]facts.Unit{component.Etcd.Unit(): {Running: true}}}
	noTunnels, away := runs, facts.Host{Problem: "no route"}
	noTunnels.Unchecked = "forwarding denied"
	var (
		leaderless = sighting{host: runs, answer: &facts.Member{}}
		slow       = sighting{host: runs, answer: &facts.Member{Unknown: true, Problem: "no read in time"}}
		hung       = sighting{host: runs}
		stopped    = sighting{host: facts.Host{Access: facts.Reachable}, dial: ssh.ErrRefused}
		crashing   = sighting{host: runs, dial: ssh.ErrRefused}
		off        = sighting{host: away, dial: context.DeadlineExceeded}
		unseen     = sighting{host: away, dial: errNoWitness}
		denied     = sighting{host: facts.Host{Access: facts.Denied, Problem: "login refused"}, dial: errNoWitness}
		beyond     = sighting{host: denied.host, dial: ssh.ErrNoRoute}
		tunnelless = sighting{host: noTunnels, dial: ssh.ErrForwardingDenied}
	)
	for name, c := range map[string]struct {
		members   []sighting
		witnessed bool
		want      string
	}{
		"Keelson is off the network": {
			[]sighting{unseen, unseen, unseen}, false, "is unknown (m0: no route; m1",
		},
		"its network goes after the probe": {[]sighting{hung, off, off}, false, "is unknown"},
		"every login is refused": {
			[]sighting{denied, denied, denied}, false, "is unknown (m0: login refused",
		},
		"every tunnel is refused": {
			[]sighting{tunnelless, tunnelless, tunnelless}, false, "is unknown (m0: forwarding denied",
		},
		"one is stopped, and two have none":  {[]sighting{stopped, tunnelless, tunnelless}, true, "is unknown (m1"},
		"the link is too slow for an answer": {[]sighting{hung, hung, hung}, true, "is unknown (m0: etcd runs there"},
		"or for a read":                      {[]sighting{slow, slow, slow}, true, "is unknown (m0: no read in time"},
		"two live beyond a partition": {
			[]sighting{leaderless, beyond, beyond}, true, "is unknown (m1: login refused",
		},
		"two are off": {
			[]sighting{leaderless, off, off}, true, "has no quorum (down: m1, m2)",
		},
		"two are off, and the third is silent": {[]sighting{hung, off, off}, true, "has no quorum"},
		"or stopped":                           {[]sighting{stopped, off, off}, true, "has no quorum"},
		"two are stopped, seen without tunnel": {[]sighting{stopped, stopped, tunnelless}, false, "has no quorum"},
		"the only one keeps crashing":          {[]sighting{crashing}, true, "has no quorum"},
		"a worker cannot reach it either":      {[]sighting{off}, true, "has no quorum"},
	} {
		t.Run(name, func(t *testing.T) {
			var sites []EtcdSite
			var members []facts.Member
			seen, dials := facts.Etcd{Problem: "no member answers"}, map[netip.Addr]error{}
			answered := false
			for i, one := range c.members {
				address := netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})
				member := facts.Member{Unknown: true}
				if one.answer != nil {
					member, answered = *one.answer, true
					member.Version = spec.DefaultEtcdVersion()
				}
				member.ID = uint64(i + 1)
				member.Name = fmt.Sprint("m", i)
				member.PeerURL = facts.PeerURL(address)
				members = append(members, member)
				sites = append(sites, EtcdSite{
					name: member.Name, addresses: []netip.Addr{address}, votes: true, host: one.host,
				})
				dials[address] = one.dial
			}
			if answered {
				seen.Members = members
			}
			seen = explainSilence(seen, sites, func(a netip.Addr) error { return dials[a] }, func() bool {
				return c.witnessed
			})
			if got := fmt.Sprint(quorum.Present(seen)); !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnAPIThatAnswersCastsDoubtOnALostQuorum(t *testing.T) {
	seen := facts.Observation{Etcd: facts.Etcd{Quorum: facts.Known(false)}}
	doubtLostQuorum(&seen)
	if !seen.Etcd.QuorumLost() {
		t.Error("without an API, it stays lost")
	}
	seen.Nodes = map[string]facts.Node{}
	doubtLostQuorum(&seen)
	if seen.Etcd.Quorum.Known() {
		t.Error("with an API, it is unknown")
	}
}

// kubeadm's etcd is a pod, so that no unit runs says nothing.
func TestAnInheritedMemberIsNotDownForWantOfAUnit(t *testing.T) {
	record := state.Host{Takeover: state.Takeover{Stage: state.Inherited}}
	site := EtcdSite{host: facts.Host{Access: facts.Reachable}, record: record}
	witnessed := func() bool { return true }
	if site.doubt(facts.Etcd{}, ssh.ErrForwardingDenied, witnessed) == "" {
		t.Error("a member behind a closed tunnel is taken for down")
	}
	if doubt := site.doubt(facts.Etcd{}, ssh.ErrRefused, witnessed); doubt != "" {
		t.Errorf("a member whose port is closed is in doubt: %s", doubt)
	}
}
