package reconcile

import (
	"context"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// Session holds the state's lock, for one pass or for those of a loop.
type Session struct {
	r      *Reconciler
	fleet  *executor.Executor
	writer *statestore.Writer
	bucket openBucket
	loop   bool
	// tracked is set once it has begun a pass.
	tracked bool
}

// Hints tell a pass of a loop that there may be news. Any of them may be nil.
type Hints struct {
	Inbox, Commits, Calls <-chan struct{}
	// Interval is how often a long pass asks the repository by itself. With none, it stays on its commit.
	Interval time.Duration
}

// Report is what became of a pass.
type Report struct {
	state.Pass
	// News is set unless the pass was like the one before.
	News bool
	// Again is set when the pass has taken a hint, so that another is due at once.
	Again bool
	// WakeAt is when work that was put off can be done, if any was.
	WakeAt time.Time
	// Head is the hash that the followed ref names, and ForcePush the warning if it came there by one.
	Head, ForcePush string
	// Refused is the plan that a guard has refused, if any.
	Refused *diff.Plan
	// Keys and Seen are nil and empty if the pass did not come so far.
	Keys *pki.Keys
	Seen facts.Observation
	View
}

// Open takes the lock. A loop's session gives each request for work a pass of its own.
func (r *Reconciler) Open(loop bool) (*Session, error) {
	fleet, err := r.executor()
	if err != nil {
		return nil, err
	}
	writer, err := r.store.Lock(statestore.LockOptions{Loop: loop})
	if err != nil {
		return nil, err
	}
	return &Session{r: r, fleet: fleet, writer: writer, loop: loop}, nil
}

// Close gives the lock up.
func (s *Session) Close() error { return s.writer.Close() }

// Pass runs one pass to its end. monitor may be nil.
func (s *Session) Pass(ctx context.Context, hints Hints, monitor Monitor) Report {
	return s.run(ctx, &pass{asked: requested{singly: s.loop, retry: !s.loop}, hints: hints, monitor: monitor})
}

// Watch gives hints of commits and requests until ctx ends. They only hasten what polling
// does anyway, so those that cannot be had are left out.
func (s *Session) Watch(ctx context.Context) (hints Hints) {
	if s.r.source != nil {
		hints.Commits, _ = s.r.source.Watch(ctx)
	}
	hints.Inbox, _ = s.r.store.WatchInbox(ctx)
	return hints
}

// WatchNodes calls added for each Node that exists or registers, until ctx ends.
func (s *Session) WatchNodes(ctx context.Context, added func(name string)) {
	s.fleet.WatchNodes(ctx, added)
}

// PutSecret stores a file with the state's secrets.
func (s *Session) PutSecret(name string, data []byte) error { return s.writer.PutSecret(name, data) }

func (p *pass) report(news bool) Report {
	report := Report{
		Pass: p.record, News: news, Again: p.hinted.Load(), Head: p.fetched, ForcePush: p.forcePush,
		Keys: p.keys, Seen: p.seen, View: p.view(),
	}
	if proposed := p.decision.Proposed; proposed != nil {
		report.WakeAt = p.decision.Last.WakeAt
		if len(proposed.Refusals) > 0 {
			report.Refused = proposed
		}
	}
	return report
}

// Once runs one pass to its end. The error is only for a pass that could not begin, such as a *state.LockedError.
func (r *Reconciler) Once(ctx context.Context) (state.Pass, error) {
	return r.once(ctx, requested{retry: true})
}

func (r *Reconciler) once(ctx context.Context, asked requested) (state.Pass, error) {
	session, err := r.Open(false)
	if err != nil {
		return state.Pass{}, err
	}
	defer session.Close()
	return session.run(ctx, &pass{asked: asked}).Pass, nil
}
