package diff_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
)

// breach is a step that would break one of the rules.
type breach string

func (b breach) Error() string { return string(b) }

var (
	errNoAPI    = errors.New("the API does not answer")
	errNoQuorum = errors.New("etcd has no quorum")
	errCut      = errors.New("it went wrong")
)

// act does to the world what the executor does, without the executor's own checks of quorum.
func (c *cluster) act(s *step.Step) error {
	if err := c.keepsPodsConnected(s); err != nil {
		return err
	}
	switch o := s.Op.(type) {
	case *op.GatePlugin, *op.EndPluginMove:
		return c.steerPlugin(s)
	case *op.Gate, *op.SkipHook, *op.EndRestore, *op.EndUndo, *op.Fetch:
		return nil
	case *op.Prove:
		return unless(!slices.ContainsFunc(o.Hosts, func(h spec.Host) bool {
			m := c.at(h.Address)
			return !m.reachable() || !m.runs(component.Kubelet)
		}), errors.New("no pod starts"))
	case *op.AwaitHolder:
		return c.awaitHolder(o)
	case *op.ChooseNetwork:
		return c.chooseNetwork(s)
	case *op.MoveNetwork:
		return c.moveNetwork(s, o)
	case *op.Rotate:
		c.keys = c.keys.Advance()
		return nil
	case *op.EndAdoption:
		return c.endAdoption()
	case *op.CephOut, *op.CephStop, *op.CephPurge, *op.CephStart, *op.CephWait:
		return c.actOnCeph(s)
	case *op.Recover, *op.Downgrade, *op.ResetTrust, *op.RefreshPods:
		return c.actOnWayBack(s)
	case *op.Compact, *op.Defragment, *op.Disarm:
		return c.freeSpace(s)
	case *op.Snapshot:
		if !c.quorate() {
			return errNoQuorum
		}
		c.snapshots++
		return nil
	case *op.Purge:
		return c.purgeLeftover(o.Leftover)
	case *op.Addons, *op.AwaitAddon, *op.Deploy, *op.RepairRelease, *op.Uninstall:
		return c.actOnAddons(s)
	case *op.PlaceKubeProxy, *op.TakeOverDNS, *op.RemoveInstaller, *op.Withdraw:
		return unless(c.apiUp(), errNoAPI)
	case *op.Drain, *op.Cordon, *op.Label, *op.DeleteNode:
		return c.callAPI(s)
	}
	m := c.at(s.Machine.Entry.Address)
	if err := c.mayTouch(s, m); err != nil {
		return err
	}
	switch s.Op.(type) {
	case *op.Remove, *op.FinishCleanup:
		return c.remove(s, op.RemovalIn(s.Op), m)
	case *op.Hook:
		return nil
	}
	if s.Absent && step.Is[*op.Reboot](s) {
		return unless(m.reachable(), errors.New("the host has not come back"))
	}
	if s.Absent && step.Is[*op.Uncordon](s) && c.state.Hosts[s.Host].Inherited() {
		return c.callAPI(s)
	}
	if s.Absent {
		return breach("it needs a machine that it must not touch")
	}
	return c.actOn(s, m)
}

func unless(ok bool, err error) error {
	if ok {
		return nil
	}
	return err
}

func (c *cluster) mayTouch(s *step.Step, m *machine) error {
	id := c.state.Cluster.ID
	if finish, is := s.Op.(*op.FinishCleanup); is {
		id = finish.Cleanup.ClusterID
	}
	switch {
	case s.Absent:
		return nil
	case !m.reachable():
		return errors.New("no route to host")
	case m.old.live():
		return c.mayTouchOld(s, m)
	case m.disk.Is(id, s.Host):
		return c.takeEpoch(m)
	case step.Is[*op.Prepare](s) && m.disk.Marker == nil && m.disk.Foreign == "":
		return nil
	}
	return breach("the machine is not this host's")
}

func (c *cluster) actOn(s *step.Step, m *machine) error {
	switch o := s.Op.(type) {
	case *op.Prepare:
		c.stage(s, m, o.Components)
	case *op.Stage:
		c.stage(s, m, o.Components)
	case *op.Add:
		if s.Role == spec.RoleEtcd {
			return c.addEtcd(s, o, m)
		}
		return c.add(s, m, o.Components)
	case *op.Register:
		return c.add(s, m, o.Components)
	case *op.Configure:
		return c.configure(s, o, m)
	case *op.Upgrade:
		return c.configure(s, &o.Configure, m)
	case *op.Verify:
		return c.verify(s, m, o.Components)
	case *op.Uncordon:
		return c.verify(s, m, o.Components)
	case *op.Reboot:
		if err := c.interrupt(s, m); err != nil {
			return err
		}
		c.boot(m)
	case *op.Reimage:
		if slices.ContainsFunc(c.members, func(e *member) bool { return e.id == m.data }) {
			return breach("it wipes a member of etcd")
		}
		m.reinstall()
	case *op.Renew:
		if o.Component == component.Etcd {
			if err := c.interrupt(s, m); err != nil {
				return err
			}
		}
		for _, leaf := range o.Leaves {
			m.disk.Certificates[leaf.CertificatePath()] = c.keys.Meaning(leaf.Leaf, c.now)
		}
	case *op.Stop:
		for _, name := range o.Components {
			m.stop(name)
		}
	case *op.CheckAddress:
		return unless(!o.Untaken || o.Address != c.segment.taken, errors.New("the address is in use"))
	case *op.Claim, *op.TakeDown, *op.Swap, *op.ProveSwap, *op.GiveBack, *op.Unstage, *op.DropSaved:
		return c.actOnAdoption(s, m)
	case *op.LeaveRoutes, *op.TakePlugin, *op.LeavePlugin, *op.TakeRoutes:
		return c.changePlugin(s, m)
	case *op.Unpack:
	case *op.Restore:
		if c.state.Cluster.Restore.From != "" {
			m.oldData, m.lostLog = false, false
			return c.recoverMember(s, m)
		}
		if c.memberFor(s.Machine.Entry) == nil {
			// An old copy repeats its restore on a blank machine, while no host that knows better answers.
			c.founding = ""
		}
		c.found(o.InitialCluster, c.state.Cluster.Restore.Token)
		e := c.memberFor(s.Machine.Entry)
		m.data = e.id
		m.oldData = false
		m.lostLog = false
		e.started = true
	default:
		return breach("the model does not know this action")
	}
	return nil
}

func (c *cluster) callAPI(s *step.Step) error {
	if !c.apiUp() {
		return errNoAPI
	}
	node, exists := c.nodes[s.Host]
	switch {
	case !exists:
	case step.Is[*op.Label](s):
		c.label(s)
	case step.Is[*op.Uncordon](s):
		c.uncordon(s.Host)
	case step.Is[*op.DeleteNode](s):
		if c.state.Hosts[s.Host].Claimed {
			return breach("the Node of a host is pruned")
		}
		delete(c.nodes, s.Host)
	default:
		node.OurCordon, node.Cordoned = node.OurCordon || !node.Cordoned, true
		c.nodes[s.Host] = node
		if step.Is[*op.Drain](s) {
			return errors.Join(c.evictPods(s), c.evictDaemons(s))
		}
	}
	return nil
}

func (c *cluster) label(s *step.Step) {
	node, meta := c.nodes[s.Host], s.Machine.NodeMeta()
	node.Meta, node.Managed = meta, meta.Keys()
	if !node.PodCIDR.IsValid() {
		node.PodCIDR = s.Machine.PodCIDR
	}
	c.nodes[s.Host] = node
}

func (c *cluster) uncordon(name string) {
	if node := c.nodes[name]; node.OurCordon {
		node.OurCordon, node.Cordoned = false, false
		c.nodes[name] = node
	}
}

func (c *cluster) drift(s *step.Step, m *machine, name component.Name) component.Drift {
	want, err := c.render(s.Layout, name, s.Machine)
	if err != nil {
		panic(err)
	}
	if s.Layout.AsInstalled {
		want, _ = want.AsInstalled(m.disk)
	}
	return component.Compare(want, m.disk, c.keys, c.now)
}

func (c *cluster) install(s *step.Step, m *machine, names ...component.Name) {
	for _, name := range names {
		c.drift(s, m, name).Settle(&m.disk, c.keys, c.now)
		m.bound[name] = s.Machine.Entry.InternalAddress
		switch name {
		case component.Etcd:
			m.quota = component.EtcdQuota(s.Layout.Spec, s.Machine.Entry)
			if e := c.memberOn(m); e != nil && m.old.installer != "" {
				e.name, e.host = cmp.Or(s.Machine.Member.Name, s.Host), s.Host
			}
		case component.APIServer:
			m.etcd = s.Layout.EtcdFor(s.Host)
		case component.VirtualIP:
			m.peers = s.Machine.Peers
		case component.Proxy:
			m.api = s.Layout.APIServers
		case component.Kubelet:
			m.disk.CPUPolicy = strings.Trim(
				string(s.Layout.Spec.Component(s.Machine.Entry, spec.ComponentKubelet).Config["cpuManagerPolicy"]), `"`)
			if m.disk.CPUPolicy == "" {
				m.disk.CPUPolicy = "none"
			}
		}
	}
}

func (c *cluster) stage(s *step.Step, m *machine, names []component.Name) {
	later := component.MissingPackages(s.Layout.Spec, s.Machine, m.disk)
	switch o := s.Op.(type) {
	case *op.Prepare:
		later = o.LaterPackages
	case *op.Stage:
		later = slices.DeleteFunc(later, func(name string) bool { return slices.Contains(o.Packages, name) })
	}
	component.SettlePackages(s.Layout.Spec, s.Machine, &m.disk, later...)
	if step.Is[*op.Prepare](s) {
		c.install(s, m, component.Identity)
	}
	for _, name := range names {
		if step.Is[*op.Prepare](s) && slices.Contains(component.Runtime(), name) {
			c.install(s, m, name)
			continue
		}
		for _, binary := range c.drift(s, m, name).Missing {
			m.disk.Binaries[binary.Path()] = true
		}
	}
}

func (c *cluster) add(s *step.Step, m *machine, names []component.Name) error {
	c.install(s, m, names...)
	switch s.Role {
	case spec.RoleLoadBalancer:
		return nil
	case spec.RoleControlPlane:
		return unless(c.servesAPI(m), errNoAPI)
	}
	if !c.reports(m) {
		return errors.New("its Node did not register")
	}
	if have := c.nodes[s.Host].PodCIDR; have.IsValid() && s.Machine.PodCIDR.IsValid() && have != s.Machine.PodCIDR {
		return errors.New("its Node has another pod CIDR")
	}
	c.label(s)
	return nil
}

func (c *cluster) configure(s *step.Step, o *op.Configure, m *machine) error {
	if slices.Contains(o.Components, component.Etcd) {
		if m.data == 0 {
			return breach("it starts a member again on empty data")
		}
		if c.drift(s, m, component.Etcd).Restart && c.state.Cluster.Restore == nil {
			if err := cmp.Or(c.interrupt(s, m), c.keepsAPI(s, m)); err != nil {
				return err
			}
		}
	}
	if err := c.startOldData(m, o.Components); err != nil {
		return err
	}
	if err := c.mayFloat(s, m, o.Components); err != nil {
		return err
	}
	before, served := *m, c.servesAPI(m)
	before.disk = m.disk.Clone()
	c.install(s, m, o.Components...)
	if e := c.memberFor(s.Machine.Entry); o.Readdress && e != nil {
		if !c.quorate() {
			return errNoQuorum
		}
		e.peer = s.Machine.Entry.InternalAddress
	}
	if slices.ContainsFunc(o.Components, func(name component.Name) bool {
		return name.Unit() != "" && !m.runs(name) || name == component.Etcd && c.memberOn(m) == nil
	}) {
		return errors.New("it does not stay up")
	}
	if slices.Contains(o.Components, component.APIServer) && !c.servesAPI(m) {
		if served {
			*m = before
		}
		return errNoAPI
	}
	return nil
}

func (c *cluster) verify(s *step.Step, m *machine, names []component.Name) error {
	for _, name := range names {
		switch {
		case name.Unit() != "" && !m.runs(name), name == component.Etcd &&
			c.memberOn(m) == nil, name == component.APIServer && !c.servesAPI(m):
			return fmt.Errorf("%s is not healthy", name)
		case name == component.Kubelet && !c.reports(m):
			return errors.New("its Node is not Ready")
		}
	}
	if step.Is[*op.Uncordon](s) {
		c.uncordon(s.Host)
	}
	return nil
}

func (c *cluster) evictPods(s *step.Step) error {
	approval := c.state.Cluster.Approval
	for _, name := range c.pods[s.Host].Unmanaged() {
		if !s.Op.(*op.Drain).Rollback &&
			(approval == nil || !slices.Contains(approval.Guards["unmanaged-pods"], name)) {
			return breach("nobody has approved the deletion of " + name)
		}
	}
	delete(c.pods, s.Host)
	return nil
}
