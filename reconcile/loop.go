package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"keelson.dev/keelson/state"
)

// stopGrace is how long running steps get to end once Keelson is told to stop.
// It is below the half minute that service managers commonly allow; any step can be cut off and run again.
const stopGrace = 20 * time.Second

// Once runs one pass to its end. The error is only for a pass that could not begin, such as a *state.LockedError.
func (r *Reconciler) Once(ctx context.Context) (state.Pass, error) {
	return r.once(ctx, requested{retry: true})
}

func (r *Reconciler) once(ctx context.Context, asked requested) (state.Pass, error) {
	if _, err := r.executor(); err != nil {
		return state.Pass{}, err
	}
	writer, err := r.store.Lock(state.LockOptions{})
	if err != nil {
		return state.Pass{}, err
	}
	defer writer.Close()
	record, _ := r.onePass(ctx, &pass{writer: writer, asked: asked, patient: true})
	return record, nil
}

// onePass runs and records a pass, and reports whether it is news.
func (r *Reconciler) onePass(ctx context.Context, p *pass) (state.Pass, bool) {
	p.Reconciler, p.runs, p.record.Started = r, map[string]int{}, time.Now().UTC()
	// The callers have made sure that it can be had.
	p.hands, _ = r.executor()

	stopping, stop := context.WithCancel(ctx)
	defer stop()
	working, abort := whileHeld(context.WithoutCancel(ctx), p.writer)
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, abort) })()
	p.stop = stopping.Done()
	p.stopOnPause = func() { go r.awaitPause(stopping, stop) }

	p.conclude(p.run(working))
	before, _ := r.store.LastPass()
	keep, news := p.writer.Note, !repeats(p.record, before)
	if news {
		keep = p.writer.Record
	}
	err := errors.Join(keep(p.record), p.closeRequests())
	if p.last != nil && err == nil {
		err = p.writer.Checkpoint()
	}
	if err != nil && (p.record.Outcome == state.Applied || p.record.Outcome == state.Unchanged || p.record.Outcome == state.Partial) {
		p.record.Outcome, p.record.Error, news = state.Failed, err.Error(), true
	}
	return p.record, news
}

// awaitPause stops a pass when a pause arrives in the inbox.
func (r *Reconciler) awaitPause(ctx context.Context, stop func()) {
	// Without the watch, the pause takes hold at the next pass.
	hints, _ := r.store.WatchInbox(ctx)
	for {
		requests, _ := r.store.Requests()
		if slices.ContainsFunc(requests, func(request state.Request) bool { return request.Kind == state.RequestPause }) {
			stop()
		}
		select {
		case <-hints:
		case <-ctx.Done():
			return
		}
	}
}

// Loop runs passes until ctx ends, and then stops at a safe point.
func (r *Reconciler) Loop(ctx context.Context) error {
	hands, err := r.executor()
	if err != nil {
		return err
	}
	writer, err := r.store.Lock(state.LockOptions{Loop: true})
	if err != nil {
		return err
	}
	defer writer.Close()
	// Watches only hasten what polling does anyway, so the loop can do without them.
	var commits <-chan struct{}
	if r.source != nil {
		commits, _ = r.source.Watch(ctx)
	}
	inbox, _ := r.store.WatchInbox(ctx)
	ghosts := &ghostWatch{hints: make(chan struct{}, 1)}
	defer ghosts.end()

	for first := true; ctx.Err() == nil; first = false {
		if record, news := r.onePass(ctx, &pass{writer: writer}); news || first {
			r.options.Observer.Pass(record)
		}
		current := writer.Snapshot()
		ghosts.follow(ctx, hands.WatchNodes, current)
		select {
		case <-ctx.Done():
		case <-commits:
		case <-inbox:
		case <-ghosts.hints:
		case <-time.After(untilNextPass(current, r.options.Interval, time.Now())):
		}
	}
	return nil
}

// untilNextPass is the interval, or less when a back-off ends before that.
func untilNextPass(current *state.State, interval time.Duration, now time.Time) time.Duration {
	consider := func(failures state.Failures) {
		for _, failure := range failures {
			if wait := failure.RetryAt.Sub(now); wait > 0 {
				interval = min(interval, wait)
			}
		}
	}
	consider(current.Cluster.Failures)
	for _, debt := range current.Cluster.Owed {
		consider(debt.Failures)
	}
	for _, host := range current.Hosts {
		consider(host.Failures)
	}
	return interval
}

// ghostWatch wakes the loop when a Node registers under the name of a host that is owed a clean-up.
type ghostWatch struct {
	hints  chan struct{}
	cancel context.CancelFunc

	mu    sync.Mutex
	names []string
}

func (g *ghostWatch) follow(ctx context.Context, watch func(context.Context, func(string)), current *state.State) {
	var names []string
	for _, debt := range current.Cluster.Owed {
		names = append(names, debt.Host.Name)
	}
	g.mu.Lock()
	g.names = names
	g.mu.Unlock()
	switch {
	case len(names) == 0 || current.Cluster.Phase != state.Running:
		g.end()
	case g.cancel == nil:
		ctx, g.cancel = context.WithCancel(ctx)
		go watch(ctx, g.registered)
	}
}

func (g *ghostWatch) registered(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.names, name) {
		select {
		case g.hints <- struct{}{}:
		default:
		}
	}
}

func (g *ghostWatch) end() {
	if g.cancel != nil {
		g.cancel()
		g.cancel = nil
	}
}
