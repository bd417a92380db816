package reconcile

import (
	"context"
	"time"

	"keelson.dev/keelson/reconcile/internal/page"
	"keelson.dev/keelson/state"
)

// Loop runs passes until ctx ends, and then stops at a safe point.
func (r *Reconciler) Loop(ctx context.Context) error {
	service, err := r.Service(ServiceOptions{})
	if err != nil {
		return err
	}
	return service.Loop(ctx)
}

// Loop is the Reconciler's Loop, with the endpoints and notifications.
func (s *Service) Loop(ctx context.Context) error {
	r := s.reconciler
	hands, err := r.executor()
	if err != nil {
		return err
	}
	writer, err := r.store.Lock(state.LockOptions{Loop: true})
	if err != nil {
		return err
	}
	defer writer.Close()
	stop, err := s.listen(ctx)
	if err != nil {
		return err
	}
	defer stop()
	// Watches only hasten what polling does anyway, so the loop can do without them.
	var commits <-chan struct{}
	if r.source != nil {
		commits, _ = r.source.Watch(ctx)
	}
	inbox, _ := r.store.WatchInbox(ctx)
	ghosts := &ghostWatch{hints: make(chan struct{}, 1)}
	defer ghosts.end()

	bucket := &openBucket{}
	for ctx.Err() == nil {
		p := &pass{asked: requested{singly: true}, writer: writer, inbox: inbox, commits: commits, calls: s.calls, bucket: bucket, notifier: s.notifier, board: s.board}
		s.turn(ctx, p)
		current := writer.Snapshot()
		if ghosts.follow(ctx, hands.WatchNodes, current); p.hinted.Load() {
			continue
		}
		now := time.Now()
		select {
		case <-ctx.Done():
		case <-commits:
		case <-s.calls:
		case <-inbox:
		case <-ghosts.hints:
		case <-time.After(p.untilWake(untilNextPass(current, r.options.Interval, now), now)):
		}
	}
	return nil
}

// turn runs one of the loop's passes, and shows it.
func (s *Service) turn(ctx context.Context, p *pass) {
	if s.metrics != nil {
		s.metrics.Begin(time.Now())
		s.board.Begin(time.Now())
	}
	// While the state cannot be written, every pass is news to it, but not to the log.
	record, news := s.reconciler.onePass(ctx, p)
	news = news && !repeats(record, s.previous)
	if s.previous == nil || news {
		p.options.Observer.Pass(record)
	}
	s.previous = &record
	if s.metrics != nil {
		p.showEnd(s.board, news)
		reading := s.vitals.read(ctx, p)
		s.board.SetVitals(page.Vitals{Certificates: reading.Certificates, Authorities: reading.Authorities, Snapshot: reading.Snapshot, Scheduled: reading.Scheduled})
		if s.notifier != nil {
			reading.Unsent = len(s.notifier.ledger.Unsent)
		}
		if p.forcePush != "" {
			s.metrics.CountForcePush()
		}
		s.metrics.End(reading)
	}
	s.ready.Store(true)
}

// hint never blocks: hints that wait are as good as one.
func hint(hints chan<- struct{}) {
	select {
	case hints <- struct{}{}:
	default:
	}
}

// untilWake cuts a wait short at the moment for which the last plan has put work off, even one that the pass has outlasted.
func (p *pass) untilWake(wait time.Duration, now time.Time) time.Duration {
	if p.last == nil || !p.last.WakeAt.After(p.record.Started) {
		return wait
	}
	return min(wait, max(0, p.last.WakeAt.Sub(now)))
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
