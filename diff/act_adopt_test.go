package diff_test

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// oldInstall is what another installer has put on a machine. The zero value is nothing.
type oldInstall struct {
	installer state.Installer
	// host is its Node's name, and member its etcd member's.
	host, member string
	components   []component.Name
	// down is set while Keelson has taken it down, and crashed names what has stopped until the next boot.
	down    bool
	crashed component.Name
}

func (o oldInstall) live() bool { return o.installer != "" && !o.down }

func (o oldInstall) runs(name component.Name) bool {
	return o.live() && o.crashed != name && slices.Contains(o.components, name)
}

func (m *machine) nodeName() string {
	if m.disk.Marker == nil {
		return m.old.host
	}
	return m.disk.Marker.Name
}

// installOld has another installer build the file's cluster. Kubespray's etcd hosts are no Nodes.
func (c *cluster) installOld(installer state.Installer, hosts []spec.Host) {
	for _, host := range hosts {
		m := c.at(host.Address)
		m.old = oldInstall{installer: installer, host: host.Name, member: host.Name}
		for _, role := range host.Roles {
			m.old.components, m.joined[role] = append(m.old.components, component.OfRole(role)...), true
		}
		if host.Has(spec.RoleEtcd) {
			if installer == state.Kubespray {
				m.old.member = "etcd" + strconv.Itoa(len(c.members)+1)
			}
			e := c.addMember(m.old.member, m.address)
			m.data, e.host, e.started = e.id, host.Name, true
		}
		if installer != state.Kubespray || host.Has(spec.RoleWorker) || host.Has(spec.RoleControlPlane) {
			m.old.components = append(m.old.components, component.Kubelet)
			c.nodes[host.Name] = facts.Node{}
		}
	}
}

// inheritedKeys are those of a cluster whose Secrets are not encrypted.
var inheritedKeys = sync.OnceValue(func() *pki.Keys {
	pair := func(purpose pki.Purpose) pki.Pair {
		key := testKeys().Rings[purpose].Current
		return pki.Pair{Public: []byte(key.Public), Private: []byte(key.Private)}
	}
	return expect.Must(pki.Inherit("c1", pki.Found{
		KubernetesCA: pair(pki.KubernetesCA), EtcdCA: pair(pki.EtcdCA), FrontProxyCA: pair(pki.FrontProxyCA),
		ServiceAccount: pair(pki.ServiceAccount),
	}, epoch))
})

// beginAdoption is the first `keelson adopt`.
func (c *cluster) beginAdoption(target *bundle.Bundle, only []string) error {
	in := c.input(diff.Input{Target: target})
	found := &inherited.Inspection{Etcd: c.observeEtcd(), API: &inherited.API{Nodes: map[string]inherited.Node{}}}
	for i := range found.Etcd.Members {
		found.Etcd.Members[i].Version = target.Spec.Etcd.Version
	}
	for _, entry := range target.Spec.Hosts {
		m := c.at(entry.Address)
		host := inherited.Host{
			Entry: entry, Installer: m.old.installer, Hostname: entry.Name, Addresses: []netip.Addr{m.address},
			Components: map[spec.ComponentName]inherited.Component{},
		}
		for _, name := range m.old.components {
			host.Components[spec.ComponentName(name)] = inherited.Component{Flags: inherited.Flags{"kubeconfig": {"x"}}}
		}
		found.Hosts, found.API.Nodes[entry.Name] = append(found.Hosts, host), inherited.Node{}
	}
	keys := *inheritedKeys()
	keys.ClusterID = in.Keys.ClusterID
	change, err := diff.Inherit(c.state, diff.Inheritance{
		Target: target, Keys: &keys, Seen: found, Only: only, Now: c.now,
	})
	if err == nil {
		c.state.Apply(change)
		c.keys, c.id = &keys, keys.ClusterID
	}
	return err
}

// steer takes a request that edits the adoption.
func (c *cluster) steer(change state.Change, refusal error) {
	if refusal != nil {
		c.logf("DECLINED: %v", refusal)
	}
	c.state.Apply(change)
}

// mayTouchOld judges a step on a machine whose old components run.
func (c *cluster) mayTouchOld(s *step.Step, m *machine) error {
	switch s.Op.(type) {
	case *op.Stage, *op.Claim, *op.Unpack, *op.TakeDown, *op.Swap, *op.GiveBack, *op.Unstage:
		return unless(m.old.host == s.Host, breach("the machine is not this host's"))
	case *op.Prepare:
		// It installs only what may stand beside them.
		if c.state.Cluster.Restore != nil && m.disk.Is(c.state.Cluster.ID, s.Host) {
			return nil
		}
	}
	return breach("the machine is still the old installer's")
}

func (c *cluster) actOnAdoption(s *step.Step, m *machine) error {
	switch o := s.Op.(type) {
	case *op.Claim:
		c.install(s, m, component.Identity)
	case *op.TakeDown:
		m.takeDown()
	case *op.Swap:
		return c.swap(s, o, m)
	case *op.ProveSwap:
		return unless(c.reports(m) && !c.nodes[s.Host].OurCordon, errors.New("no pod starts"))
	case *op.GiveBack:
		return c.giveBack(s, m)
	case *op.Unstage:
		if m.old.down {
			return breach("it stops a host without a drain")
		}
		m.forgetKeelson()
	case *op.DropSaved:
		if !c.state.Cluster.Adoption.Is(state.Finishing) {
			return breach("nobody has asked to give the way back up")
		}
		m.old, m.disk.Saved, m.disk.TakenDown = oldInstall{}, "", false
	}
	return nil
}

func (m *machine) takeDown() {
	m.old.down, m.old.crashed = true, ""
	m.disk.Saved, m.disk.TakenDown = m.old.installer, true
}

func (m *machine) forgetKeelson() {
	for _, name := range component.All() {
		component.Forget(&m.disk, name)
	}
	clear(m.disk.Binaries)
	m.disk.Epoch, m.disk.Saved, m.disk.TakenDown = state.Epoch{}, "", false
}

// mayChangeHands judges the moment at which all that runs on a machine stops.
func (c *cluster) mayChangeHands(s *step.Step, m *machine) error {
	if node := c.basis.Seen.Nodes[s.Host]; node.Ready && c.reports(m) && !c.nodes[s.Host].Cordoned {
		return breach("its Node has not been drained")
	}
	return c.interrupt(s, m)
}

func (c *cluster) swap(s *step.Step, o *op.Swap, m *machine) error {
	if m.old.installer == "" {
		return breach("it has no old components")
	}
	// A swap that was begun goes on, although a restore has begun it without a drain.
	if m.disk.Saved == "" {
		if err := c.mayChangeHands(s, m); err != nil {
			return err
		}
		if c.state.Cluster.Restored == "" && (len(c.state.Objects) == 0 || c.snapshots == 0) {
			return breach("the role bindings and a snapshot must come first")
		}
	}
	component.SettlePackages(s.Layout.Spec, s.Machine, &m.disk)
	c.install(s, m, component.Identity)
	if c.cut() {
		return errCut
	}
	m.takeDown()
	for _, name := range o.Components {
		if c.cut() {
			return errCut
		}
		if name == component.Etcd && m.data == 0 {
			return breach("it starts a member again on empty data")
		}
		c.install(s, m, name)
	}
	if err := c.verify(s, m, o.Components); err != nil || !spec.IsNode(s.Machine.Roles) {
		return err
	}
	c.label(s)
	return nil
}

func (c *cluster) giveBack(s *step.Step, m *machine) error {
	if m.old.installer == "" {
		return breach("it has nothing to go back to")
	}
	if m.old.down && m.data == 0 && slices.Contains(m.old.components, component.Etcd) {
		return breach("the old etcd starts on empty data")
	}
	if len(c.keys.Rotating()) > 0 {
		return breach("the old components lack the new keys")
	}
	if m.old.down && c.basis.State.Hosts[s.Host].Takeover.Stage != state.Swapping {
		if err := c.mayChangeHands(s, m); err != nil {
			return err
		}
	}
	for _, name := range component.All() {
		if m.old.down {
			m.stop(name)
		}
	}
	m.disk.TakenDown = false
	if c.cut() {
		return errCut
	}
	m.forgetKeelson()
	m.old.down = false
	if e := c.memberOn(m); e != nil {
		e.name = m.old.member
	}
	if !c.apiUp() {
		return errNoAPI
	}
	if !slices.Contains(m.old.components, component.Kubelet) {
		delete(c.nodes, s.Host)
	}
	return nil
}

func (c *cluster) endAdoption() (err error) {
	if slices.ContainsFunc(slices.Collect(maps.Values(c.machines)), func(m *machine) bool {
		return !m.off && m.old.live() && c.state.Hosts[m.old.host].Entry.Address == m.address.String()
	}) {
		return breach("the keys rotate while an old component runs")
	}
	if purposes := c.keys.ToReplace(); len(purposes) > 0 {
		c.keys, err = c.keys.Rotate("", purposes, c.now)
	}
	return err
}
