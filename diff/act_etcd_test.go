package diff_test

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// found begins a new etcd cluster, unless these founders have begun it already.
func (c *cluster) found(initialMembers map[string]netip.Addr, token string) {
	if founding := fmt.Sprint(token, initialMembers); founding != c.founding {
		c.founding, c.members = founding, nil
		for _, name := range slices.Sorted(maps.Keys(initialMembers)) {
			c.addMember(name, initialMembers[name])
		}
	}
}

func (c *cluster) addEtcd(s *step.Step, o *op.Add, m *machine) error {
	if o.InitialCluster != nil && c.state.Cluster.Phase == state.Creating {
		c.id = c.state.Cluster.ID
		c.found(o.InitialCluster, c.id)
	}
	// Data that is known to be old, or that is no member's, is moved aside.
	if m.oldData && (c.seen[facts.EndpointOf(s.Machine.Entry)].Rewound || c.memberFor(s.Machine.Entry) == nil) {
		m.loseData()
	}
	if err := c.startOldData(m, o.Components); err != nil {
		return err
	}
	e := c.memberFor(s.Machine.Entry)
	if e == nil {
		alive, voters := c.votes(nil)
		switch {
		case o.InitialCluster != nil:
			return breach("it founds a second cluster")
		case alive < voters || voters == 0:
			return breach("it adds a member while one is down")
		case slices.ContainsFunc(c.members, func(e *member) bool { return e.learner }):
			return breach("it adds a second learner")
		}
		m.loseData()
		e = c.addMember("", s.Machine.Entry.InternalAddress)
		e.learner = true
		if c.cut() {
			return errCut
		}
	}
	switch {
	case m.data == e.id || !e.started:
	case o.InitialCluster != nil && c.state.Cluster.Phase == state.Creating:
		// No record of its first start was made, so only etcd itself can know. Nothing is stored yet.
		return errors.New("member has already been bootstrapped")
	default:
		return breach("it starts a member again on empty data")
	}
	if c.drift(s, m, component.Etcd).Restart {
		if err := c.interrupt(s, m); err != nil {
			return err
		}
	}
	c.install(s, m, o.Components...)
	m.data, e.name, e.started = e.id, s.Host, true
	if e.learner && (c.cut() || !c.quorate()) {
		return errCut
	}
	e.learner = false
	return nil
}

// interrupt judges a moment without the machine's member.
func (c *cluster) interrupt(s *step.Step, m *machine) error {
	e := c.memberOn(m)
	if e == nil || e.learner || !c.quorate() || c.state.Cluster.Phase == state.Creating {
		return nil
	}
	alive, voters := c.votes(nil)
	switch {
	case 2*(alive-1) > voters:
		return nil
	case voters > 2:
		return breach("its restart loses quorum")
	}
	return unless(strings.Contains(s.Reason, "the API is down meanwhile"), breach("its outage is not announced"))
}

// keepsAPI judges what a step that stops the machine's member does to its API server.
func (c *cluster) keepsAPI(s *step.Step, m *machine) error {
	stopped := s.APIServer == op.APIServerStops
	own := len(m.etcd) == 1 && m.etcd[0].Name == s.Host
	if stopped && own && m.etcd[0].Address != s.Machine.Entry.InternalAddress {
		return breach("it starts an API server that knows its member only at the old address")
	}
	_, voters := c.votes(nil)
	writable := quorum.Writable(c.basis.Seen.Etcd) == nil
	if !c.servesAPI(m) || !own && !stopped || voters <= 2 || !writable {
		return nil
	}
	for _, other := range c.machines {
		// Keelson cannot tell whether an API server works on a machine that it cannot enter.
		if other != m && (c.servesAPI(other) || other.noSSH && !other.off) {
			return nil
		}
	}
	several := slices.ContainsFunc(c.planned.Spec.Hosts, func(host spec.Host) bool {
		return host.Name != s.Host && host.Has(spec.RoleControlPlane)
	})
	return unless(!several, breach("it stops the last API server that works, through its member"))
}
