//go:build lab

package rook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	osd     = "osd"
	monitor = "mon"

	// A killed pod's connection closes at once. This is for a host that falls silent.
	leaseLength = 8 * time.Second
)

// daemon is an OSD or a monitor. It runs while a container holds a lease on it.
type daemon struct {
	kind, id, node string

	// leases end at a time, by a container's run. The zero time is for one that was given up.
	leases map[string]time.Time
	// adopted is false until the first lease. Till then, the process is left as it is.
	adopted bool
	// unborn is for a monitor that Ceph does not have yet.
	unborn      bool
	down, wiped bool
}

func (d *daemon) name() string       { return d.kind + "." + d.id }
func (d *daemon) deployment() string { return "rook-ceph-" + d.kind + "-" + d.id }

func (d *daemon) number() int {
	id, _ := strconv.Atoi(d.id) // only OSDs are asked
	return id
}

func (d *daemon) leased() bool {
	for _, end := range d.leases {
		if time.Now().Before(end) {
			return true
		}
	}
	return false
}

// snapshot copies the daemons, without their leases.
func (r *Rook) snapshot() []daemon {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []daemon
	for _, d := range r.daemons {
		all = append(all, *d)
		all[len(all)-1].leases = nil
	}
	return all
}

// deploy makes a daemon's Deployment, and from then on keeps its process in step with its pod.
func (r *Rook) deploy(ctx context.Context, d *daemon) error {
	d.leases = map[string]time.Time{}
	r.mu.Lock()
	r.daemons[d.name()] = d
	r.mu.Unlock()
	r.every(50*time.Millisecond, func(ctx context.Context) error { return r.supervise(ctx, d) })
	return create(ctx, r, "daemon", deploymentValues{r.options, d.kind, d.id, d.node})
}

// forget is for a daemon that Ceph no longer has.
func (r *Rook) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.daemons, name)
}

// noticePurges forgets the OSDs that Ceph no longer lists, whoever purged them.
func (r *Rook) noticePurges(ctx context.Context) error {
	r.purging.Lock()
	defer r.purging.Unlock()
	stopped := slices.DeleteFunc(r.snapshot(), func(d daemon) bool { return d.kind != osd || !d.down })
	if len(stopped) == 0 {
		return nil
	}
	listed, err := r.Ceph.OSDs(ctx)
	if err != nil {
		return err
	}
	for _, d := range stopped {
		if _, ok := listed[d.number()]; !ok {
			r.forget(d.name())
			r.record(Event{Kind: Purged, Subject: d.name(), Node: d.node})
		}
	}
	return nil
}

func (r *Rook) supervise(ctx context.Context, d *daemon) error {
	r.mu.Lock()
	ours := r.daemons[d.name()] == d && d.adopted
	wanted := d.leased() && !d.wiped
	unborn := d.unborn
	r.mu.Unlock()
	if !ours || wanted == r.Ceph.Running(d.name()) {
		return nil
	}
	r.recordDaemon(d, !wanted)
	switch {
	case d.kind == osd && wanted:
		// Without a quorum it cannot come up, and its pod may want it stopped meanwhile.
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return r.Ceph.StartOSD(ctx, d.number())
	case d.kind == osd:
		return r.Ceph.StopOSD(ctx, d.number())
	case !wanted:
		return r.Ceph.StopMonitor(ctx, d.id)
	case !unborn:
		return r.Ceph.StartMonitor(ctx, d.id)
	}
	err := r.Ceph.AddMonitor(ctx, d.id)
	r.mu.Lock()
	defer r.mu.Unlock()
	d.unborn = !r.Ceph.Running(d.name())
	return err
}

func (r *Rook) recordDaemon(d *daemon, down bool) {
	kind := DaemonStarted
	if down {
		kind = DaemonStopped
	}
	r.record(Event{Kind: kind, Subject: d.name(), Node: d.node})
	r.mu.Lock()
	defer r.mu.Unlock()
	d.down = down
	r.countDown()
}

// countDown needs r.mu held.
func (r *Rook) countDown() {
	nodes := map[string]bool{}
	for _, d := range r.daemons {
		if d.down {
			nodes[d.node] = true
		}
	}
	r.mostDown = max(r.mostDown, len(nodes))
}

// usable needs r.mu held.
func (r *Rook) usable(name string) (*daemon, error) {
	d := r.daemons[name]
	if d == nil || d.wiped {
		return nil, fmt.Errorf("no disk has the data of %s", name)
	}
	return d, nil
}

func (r *Rook) activate(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.usable(name)
	return err
}

// lease sets the end of a lease, unless that was given up.
func (r *Rook) lease(name, run string, end time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, err := r.usable(name)
	if err != nil {
		return err
	}
	if old, known := d.leases[run]; !known || !old.IsZero() {
		d.leases[run], d.adopted = end, true
	}
	return nil
}

// hold renews a lease, and keeps the caller waiting so that its death is noticed.
func (r *Rook) hold(ctx context.Context, name, run string) error {
	if err := r.lease(name, run, time.Now().Add(leaseLength)); err != nil || pause(ctx, time.Second) {
		return err
	}
	return r.lease(name, run, time.Now())
}

// release keeps a terminating pod until its daemon has ended, as a real one is kept.
func (r *Rook) release(ctx context.Context, name, run string) error {
	err := r.lease(name, run, time.Time{})
	for err == nil && r.Ceph.Running(name) && pause(ctx, 50*time.Millisecond) {
		continue
	}
	return err
}

// LoseDisks destroys the data of a Node's OSDs. They stay down, and their pods crash.
func (r *Rook) LoseDisks(ctx context.Context, node string) error {
	var lost []*daemon
	r.mu.Lock()
	for _, d := range r.daemons {
		if d.node == node && d.kind == osd {
			d.wiped, lost = true, append(lost, d)
		}
	}
	r.mu.Unlock()
	var err error
	for _, d := range lost {
		err = errors.Join(err, r.Ceph.WipeOSD(ctx, d.number()))
		r.mu.Lock()
		d.down = true
		r.countDown()
		r.mu.Unlock()
	}
	return err
}

// AddOSD makes an OSD for a Node, with the lowest free ID. It comes up when
// its pod runs, so the Node need not exist yet.
func (r *Rook) AddOSD(ctx context.Context, node string) (int, error) {
	// The ID may be that of one that was just purged.
	if err := r.noticePurges(ctx); err != nil {
		return 0, err
	}
	id, err := r.Ceph.CreateOSD(ctx, node)
	if err != nil {
		return 0, err
	}
	return id, r.deploy(ctx, &daemon{kind: osd, id: strconv.Itoa(id), node: node})
}
