package run

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// Task is one step while it runs.
type Task struct {
	*runner
	*step.Step
	Result state.StepResult
	// Remote is unset for a step that belongs to no machine.
	Remote machine.Host
	// CephBegan is what storage.ceph.timeout counts from.
	CephBegan time.Time
}

// Render uses the system as it is now, which a hook or a new image may have changed since the plan.
func (t *Task) Render(name component.Name) (component.Component, error) {
	described := t.Machine
	described.System = t.Remote.Facts().System
	return t.Layout.Render(name, described)
}

// Reprobe is for after something that Keelson cannot follow, such as a hook or a package's script.
func (t *Task) Reprobe(ctx context.Context) error {
	if found := t.Remote.Probe(ctx, t.Question); found.Problem != "" {
		return errors.New(found.Problem)
	}
	return nil
}

// UntilStopped is for a long wait that can be given up at any moment.
func (t *Task) UntilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var yield <-chan struct{}
	if t.Effects().Interruptible() {
		yield = t.Yield
	}
	go func() {
		select {
		case <-yield:
			cancel()
		case <-t.Stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// Sites lists where etcd's members may answer now.
func (t *Task) Sites() (sites []observe.EtcdSite) {
	t.Journal.View(func(current *state.State) { sites = t.EtcdSites(current) })
	return sites
}

// EtcdEndpoints are the addresses of Sites.
func (t *Task) EtcdEndpoints() []netip.Addr { return observe.AddressesOf(t.Sites()) }

// FindMember asks etcd for its members, and for the host's among them.
func (t *Task) FindMember(ctx context.Context) (facts.Etcd, facts.Member, bool) {
	seen := t.AskEtcd(ctx, t.Sites())
	member, listed := seen.Member(t.Host, t.Address())
	return seen, member, listed
}

// Address is the host's address inside the cluster.
func (t *Task) Address() netip.Addr { return t.Machine.Entry.InternalAddress }

// KubeletGone reports whether no kubelet will confirm the end of the Node's pods.
func (t *Task) KubeletGone(node facts.Node) bool { return node.Silent || t.Lost.Has(t.Host, node) }

// Restoring is the restore that is under way. There must be one.
func (t *Task) Restoring() (restore state.Restore) {
	t.Journal.View(func(current *state.State) { restore = *current.Cluster.Restore })
	return restore
}

// StateNow is a copy that later steps do not change.
func (t *Task) StateNow() *state.State {
	var copied state.State
	t.Journal.View(func(current *state.State) {
		copied = *current
		copied.Hosts = maps.Clone(current.Hosts)
	})
	return &copied
}

// PastWindow reports whether the step's maintenance window has closed.
func (t *Task) PastWindow() bool { return !t.NotAfter.IsZero() && time.Now().After(t.NotAfter) }

// record writes to the journal, and reports whether that worked.
func (t *Task) record(what string, edit func(*state.State) state.Change) bool {
	if t.Journal == nil || t.Hidden() && t.Work == "" {
		return true
	}
	err := t.Journal.Update(what+": "+t.String(), edit)
	if err != nil {
		t.halt(err)
	}
	return err == nil
}

// Yielding reports whether the step is to be left for a newer commit to decide.
func (t *Task) Yielding() bool {
	select {
	case <-t.Yield:
		return t.Yields
	default:
		return false
	}
}

// Succeeds waits for another step of the job, for a task that can do without it. That step must not need this one.
func (t *Task) Succeeds(other *step.Step) bool {
	<-t.results[other].ended
	return t.results[other].result.Status == state.StepDone
}
