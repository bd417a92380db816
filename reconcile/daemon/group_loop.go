package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/clusters"
	"keelson.dev/keelson/reconcile/daemon/internal/metrics"
	"keelson.dev/keelson/state"
)

// groupLoop keeps a loop running for each cluster that there is.
type groupLoop struct {
	*Group
	// metrics is nil unless the process listens.
	metrics *metrics.Registry
	running sync.WaitGroup
	// trouble is why the last list of clusters may not be whole. It is nil until there has been one.
	trouble atomic.Pointer[string]

	mu      sync.Mutex
	members map[string]*member
	// commits has that of each cluster's last pass. passEnded is closed, and replaced, when a pass ends.
	commits   map[string]string
	passEnded chan struct{}
}

// member is one cluster's loop.
type member struct {
	*Service
	stop context.CancelFunc
	// waits is set from when a pass asks about another cluster, until some cluster has got further.
	waits atomic.Bool
	// pages is nil until the state has been read.
	pages atomic.Pointer[http.ServeMux]
}

// Loop follows the clusters as commits add and remove them, until ctx ends. Each then stops at a safe point.
func (g *Group) Loop(ctx context.Context) error {
	l := &groupLoop{
		Group: g, members: map[string]*member{}, commits: map[string]string{}, passEnded: make(chan struct{}),
	}
	calls := make(chan struct{}, 1)
	if g.options.Listen != "" {
		l.metrics = metrics.NewRegistry()
		stop, err := endpoints{g.options, l.metrics, l.ready, calls, l.mount}.serve(ctx)
		if err != nil {
			return err
		}
		defer stop()
	}
	defer l.running.Wait()
	// A list that hangs must not keep a commit from the clusters that are known.
	commits, relist := g.set.Watch(ctx), make(chan struct{}, 1)
	l.running.Go(func() { l.follow(ctx, relist) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-commits:
		case <-calls:
		}
		hint(relist)
		for _, m := range l.snapshot() {
			hint(m.calls)
		}
	}
}

func (l *groupLoop) snapshot() map[string]*member {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.members)
}

// ready does not wait for a cluster that hangs, nor for a first one: the webhook may bring either what it lacks.
func (l *groupLoop) ready() bool {
	members := slices.Collect(maps.Values(l.snapshot()))
	return l.trouble.Load() != nil && len(members) == 0 ||
		slices.ContainsFunc(members, func(m *member) bool { return m.ready.Load() })
}

func (l *groupLoop) follow(ctx context.Context, relist <-chan struct{}) {
	for ctx.Err() == nil {
		l.note(ctx, l.syncMembers(ctx))
		select {
		case <-ctx.Done():
		case <-relist:
		case <-time.After(l.options.Interval):
		}
	}
}

// syncMembers starts and stops loops. It stops none unless the list is whole.
func (l *groupLoop) syncMembers(ctx context.Context) error {
	found, trouble := l.set.List(ctx)
	gone := l.snapshot()
	for _, cluster := range found {
		if gone[cluster.Name] == nil && ctx.Err() == nil {
			trouble = errors.Join(trouble, l.start(ctx, cluster))
		}
		delete(gone, cluster.Name)
	}
	if trouble == nil || errors.Is(trouble, clusters.ErrNone) {
		for _, m := range gone {
			m.stop()
		}
	}
	return trouble
}

// note logs trouble with the list when it begins.
func (l *groupLoop) note(ctx context.Context, trouble error) {
	text := ""
	if trouble != nil && ctx.Err() == nil {
		text = trouble.Error()
	}
	before := l.trouble.Swap(&text)
	if text != "" && (before == nil || reconcile.WithoutLocalPorts(*before) != reconcile.WithoutLocalPorts(text)) {
		l.options.Log.Error(text)
	}
}

func (l *groupLoop) start(ctx context.Context, cluster clusters.Cluster) (err error) {
	m := &member{}
	m.Service, err = l.service(cluster, func(ctx context.Context, predecessor, commit string) {
		l.awaitPredecessor(ctx, predecessor, commit)
		m.waits.Store(true)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", cluster.Name, err)
	}
	m.passEnded = func(pass state.Pass, before *state.Pass) { l.notePass(cluster.Name, pass, before) }
	ctx, m.stop = context.WithCancel(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.members[cluster.Name] = m
	l.running.Go(func() {
		defer l.remove(cluster.Name)
		defer m.reconciler.Close()
		if store := m.reconciler.Store(); l.metrics != nil {
			m.metrics, m.board = l.metrics.Add(cluster.Name, lastSuccess(store)), openBoard(store)
			pages := http.NewServeMux()
			m.mount(pages)
			m.pages.Store(pages)
		}
		m.run(ctx)
	})
	return nil
}

func (l *groupLoop) remove(name string) {
	if l.metrics != nil {
		l.metrics.Remove(name)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.members, name)
}

// run keeps trying where a process with one cluster would end, as for a lock that another has.
func (m *member) run(ctx context.Context) {
	for {
		var session *reconcile.Session
		err := m.checkSameCluster(ctx)
		if err == nil {
			session, err = m.reconciler.Open(true)
		}
		if err == nil {
			defer session.Close()
			m.passes(ctx, session)
			return
		}
		m.showStartFailure(ctx, err)
		select {
		case <-ctx.Done():
			return
		case <-m.calls:
		case <-time.After(m.options.Interval):
		}
	}
}

func (m *member) showStartFailure(ctx context.Context, cause error) {
	pass := startFailure(cause)
	// The time at which another's lease runs out moves on with each renewal.
	locked := errors.As(cause, new(*state.LockedError))
	if m.previous == nil || !locked && !reconcile.Repeats(pass, m.previous) {
		m.options.Ended(pass)
		if m.notifier != nil && !locked {
			m.notifier.postStartFailure(ctx, cause)
		}
	}
	m.previous = &pass
	if m.metrics != nil {
		m.board.End(pass, nil)
		m.metrics.End(metrics.Reading{Pass: pass})
	}
	m.ready.Store(true)
}
