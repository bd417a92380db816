package daemon

import (
	"context"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon/internal/page"
	"keelson.dev/keelson/state"
)

// Loop runs passes until ctx ends, and then stops at a safe point.
func (s *Service) Loop(ctx context.Context) error {
	session, err := s.reconciler.Open(true)
	if err != nil {
		return err
	}
	defer session.Close()
	stop, err := s.listen(ctx)
	if err != nil {
		return err
	}
	defer stop()
	s.passes(ctx, session)
	return nil
}

func (s *Service) passes(ctx context.Context, session *reconcile.Session) {
	hints := session.Watch(ctx)
	hints.Calls, hints.Interval = s.calls, s.options.Interval
	staleNodes := &staleNodeWatch{hints: make(chan struct{}, 1)}
	defer staleNodes.end()
	for ctx.Err() == nil {
		report := s.runPass(ctx, session, hints)
		staleNodes.follow(ctx, session.WatchNodes, report.State)
		if report.Again {
			continue
		}
		now := time.Now()
		select {
		case <-ctx.Done():
		case <-hints.Commits:
		case <-hints.Calls:
		case <-hints.Inbox:
		case <-staleNodes.hints:
		case <-time.After(untilWake(report, untilNextPass(report.State, s.options.Interval, now), now)):
		}
	}
}

// runPass runs one of the loop's passes, and shows it.
func (s *Service) runPass(ctx context.Context, session *reconcile.Session, hints reconcile.Hints) reconcile.Report {
	var monitor reconcile.Monitor
	if s.metrics != nil {
		s.metrics.Begin(time.Now())
		s.board.Begin(time.Now())
		monitor = display{s.board}
	}
	report := session.Pass(ctx, hints, monitor)
	if s.notifier != nil {
		s.notifier.post(ctx, session, report)
	}
	// The log goes by what it has shown, which differs from the state's last pass where that could not be written.
	differs := !reconcile.Repeats(report.Pass, s.previous)
	report.News = report.News && differs
	if s.options.Ended != nil && differs {
		s.options.Ended(report.Pass)
	}
	if s.passEnded != nil {
		s.passEnded(report.Pass, s.previous)
	}
	s.previous = new(report.Pass)
	if s.metrics != nil {
		s.publish(ctx, report)
	}
	s.ready.Store(true)
	return report
}

// publish brings the status page and the metrics up to date.
func (s *Service) publish(ctx context.Context, report reconcile.Report) {
	display{s.board}.end(report)
	reading := s.expiryMetrics.read(ctx, s.reconciler, report)
	s.board.SetExpiries(page.Expiries{
		Certificates: reading.Certificates, Authorities: reading.Authorities,
		Snapshot: reading.Snapshot, Scheduled: reading.Scheduled,
	})
	if s.notifier != nil {
		reading.Unsent = len(s.notifier.outbox.Unsent)
	}
	if report.ForcePush != "" {
		s.metrics.CountForcePush()
	}
	s.metrics.End(reading)
}

// hint never blocks: hints that wait are as good as one.
func hint(hints chan<- struct{}) {
	select {
	case hints <- struct{}{}:
	default:
	}
}

// untilWake cuts a wait short at the moment for which the last plan has put work off, even one that the pass has
// outlasted.
func untilWake(report reconcile.Report, wait time.Duration, now time.Time) time.Duration {
	if !report.WakeAt.After(report.Started) {
		return wait
	}
	return min(wait, max(0, report.WakeAt.Sub(now)))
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
	for _, cleanup := range current.Cluster.Cleanups {
		consider(cleanup.Failures)
	}
	for _, host := range current.Hosts {
		consider(host.Failures)
	}
	return interval
}
