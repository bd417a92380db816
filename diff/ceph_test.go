package diff_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// errOutdated ends a step without a failure, as the executor does when it finds what the plan did not know.
var errOutdated = errors.New("the plan is outdated")

// daemon is an OSD or a monitor, with its Deployment.
type daemon struct {
	facts.Daemon
	node string
	// home and install say which machine has its data, and on which of its disks.
	home    *machine
	install int
	// evicted is set while its pod waits for a Node that takes it.
	evicted, out bool
}

func (w *world) addDaemon(node string, home *machine, name string) {
	name, portable := strings.CutSuffix(name, "(portable)")
	kind, id, _ := strings.Cut(name, ".")
	w.daemons = append(w.daemons, &daemon{node: node, home: home, install: home.installs, Daemon: facts.Daemon{
		Namespace: "rook-ceph", Name: "rook-ceph-" + kind + "-" + id, UID: name, Kind: facts.DaemonKind(kind), ID: id,
		Replicas: 1, Portable: portable,
	}})
}

func (d *daemon) lost() bool { return d.install != d.home.installs && !d.Portable }

func (w *world) up(d *daemon) bool {
	node, registered := w.nodes[d.node]
	d.evicted = d.evicted && (!registered || node.Cordoned)
	return !d.Parked && !d.evicted && !d.lost() && registered && w.reports(d.home) && d.home.nodeName() == d.node
}

// operate does what Rook does by itself: what is not bound to a disk goes elsewhere.
func (w *world) operate() {
	w.daemons = slices.DeleteFunc(w.daemons, func(d *daemon) bool {
		_, registered := w.nodes[d.node]
		gone := !registered || d.lost() || d.home.nodeName() != d.node
		return (d.Kind == facts.Monitor || d.Portable) && !d.Parked && gone
	})
}

func (w *world) observeStorage() facts.Storage {
	w.operate()
	daemons := map[string][]facts.Daemon{}
	for _, d := range w.daemons {
		described := d.Daemon
		described.Ready = w.up(d)
		daemons[d.node] = append(daemons[d.node], described)
	}
	return facts.Storage{Daemons: facts.Known(daemons), Volumes: facts.Known(w.volumes)}
}

func (w *world) daemonsOn(node string) []*daemon {
	return slices.DeleteFunc(slices.Clone(w.daemons), func(d *daemon) bool { return d.node != node })
}

func (d *daemon) among(osds []state.OSD) bool {
	osd, isOSD := d.OSD()
	return isOSD && slices.ContainsFunc(osds, osd.SameID)
}

// healthy says which daemon is missed, apart from those excused. Rook replaces a monitor that it is free to.
func (w *world) healthy(excused func(*daemon) bool) error {
	if w.cephError {
		return errors.New("the storage is HEALTH_ERR")
	}
	for _, d := range w.daemons {
		if !w.up(d) && !d.out && !excused(d) && (d.Kind == facts.OSD && !d.Portable || d.Parked) {
			return fmt.Errorf("the storage is HEALTH_WARN (%s is down)", d)
		}
	}
	return nil
}

func (c *cluster) recordStorage(s *step.Step, edit op.StorageEdit) {
	c.state.Apply(edit.On(c.state, s.Host))
}

func (c *cluster) actOnCeph(s *step.Step) error {
	if !c.apiUp() {
		return errNoAPI
	}
	own, work := c.daemonsOn(s.Host), c.state.Cluster.Storage[s.Host]
	absent := len(work.Parked) > 0 || !slices.ContainsFunc(own, c.up)
	excused := func(down []facts.Daemon) func(*daemon) bool {
		return func(d *daemon) bool {
			same := func(other facts.Daemon) bool { return other.UID == d.UID }
			return d.node == s.Host && absent || slices.ContainsFunc(down, same)
		}
	}
	switch o := s.Op.(type) {
	case *op.CephOut:
		return c.markOut(s, o.OSDs, excused(o.Down))
	case *op.CephStop:
		return c.stopCeph(s, own, excused(o.Down))
	case *op.CephPurge:
		return c.purge(s, o.OSDs, excused(o.Down))
	case *op.CephStart:
		for _, d := range own {
			d.Parked = d.Parked && !slices.ContainsFunc(work.Parked, func(p state.Deployment) bool {
				return p.UID == d.UID
			})
			d.out = d.out && (!o.MarkIn || !d.among(work.Out))
			if c.cut() {
				return errCut
			}
		}
		return nil
	}
	var lost []state.OSD
	for _, d := range own {
		if osd, isOSD := d.OSD(); isOSD && work.Wiped && !c.up(d) {
			lost = append(lost, osd)
		}
	}
	if len(lost) > 0 {
		c.recordStorage(s, op.Losing(lost))
		return errOutdated
	}
	return c.healthy(func(*daemon) bool { return false })
}

func (c *cluster) markOut(s *step.Step, osds []state.OSD, excused func(*daemon) bool) error {
	if len(c.state.Cluster.Storage[s.Host].Out) == 0 {
		if err := c.healthy(excused); err != nil {
			return err
		}
	}
	c.recordStorage(s, op.MarkingOut(osds))
	for _, d := range c.daemons {
		d.out = d.out || d.among(osds)
	}
	return unless(!c.cut(), errCut)
}

func (c *cluster) stopCeph(s *step.Step, own []*daemon, excused func(*daemon) bool) error {
	for _, d := range c.daemons {
		if d.Parked && d.node != s.Host {
			return breach("two storage hosts are down together")
		}
	}
	if err := c.healthy(excused); err != nil {
		return err
	}
	c.recordStorage(s, op.Parking(c.observeStorage().DaemonsOn(s.Host)))
	for _, d := range own {
		if c.cut() {
			return errCut
		}
		d.Parked, d.evicted = true, true
	}
	return nil
}

func (c *cluster) purge(s *step.Step, osds []state.OSD, excused func(*daemon) bool) error {
	for _, d := range c.daemons {
		approval := c.state.Cluster.Approval
		approved := approval != nil && slices.Contains(approval.Guards["osd-purge"], d.node+":rook-ceph/"+d.String())
		switch {
		case !d.among(osds):
		case !approved && s.Layout.Spec.Storage.Ceph.Purge != spec.PurgeAuto:
			return breach("nobody has approved the purge of " + d.String())
		case c.up(d):
			return breach("it purges " + d.String() + ", which runs")
		}
	}
	err := c.markOut(s, osds, excused)
	if err == nil {
		c.daemons = slices.DeleteFunc(c.daemons, func(d *daemon) bool { return d.among(osds) })
	}
	return err
}

// evictDaemons is a drain's effect on Ceph.
func (c *cluster) evictDaemons(s *step.Step) error {
	for _, d := range c.daemonsOn(s.Host) {
		if !d.Parked && !s.Op.(*op.Drain).Rollback && s.Layout.Spec.Storage.Ceph.On() {
			return breach("it evicts " + d.String() + " without asking Ceph")
		}
		d.evicted = true
	}
	return nil
}

// cephAtRest says what Keelson has left undone.
func (c *cluster) cephAtRest() error {
	for _, d := range c.daemons {
		if !c.up(d) || d.out {
			return fmt.Errorf("%s of %s is down or out", d, d.node)
		}
	}
	return unless(len(c.state.Cluster.Storage) == 0, fmt.Errorf("the state still has %v", c.state.Cluster.Storage))
}

func (c *cluster) showCeph() string {
	c.operate()
	words := []string{"ceph:"}
	for _, d := range c.daemons {
		how := map[bool]string{true: "up", false: "down"}[c.up(d)]
		if d.Parked {
			how = "parked"
		}
		words = append(words, d.String()+"="+how+map[bool]string{true: ",out"}[d.out])
	}
	return strings.Join(append(words, "| records:", strconv.Itoa(len(c.state.Cluster.Storage))), " ")
}
