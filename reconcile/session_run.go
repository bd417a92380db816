package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/state"
)

// stopGrace is how long running steps get to end once Keelson is told to stop.
// It is below the half minute that service managers commonly allow; any step can be cut off and run again.
const stopGrace = 20 * time.Second

// run runs and records a pass.
func (s *Session) run(ctx context.Context, p *pass) Report {
	p.Reconciler = s.r
	p.fleet = s.fleet
	p.writer = s.writer
	p.bucket = &s.bucket
	p.interactive, p.runs = !s.loop, map[string]int{}
	p.record.Started = time.Now().UTC()

	stopping, stop := context.WithCancel(ctx)
	defer stop()
	// A loop takes a lease that it has lost again here; until it can, its passes fail and say why.
	working, abort := p.writer.WhileHeld(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, abort) })()
	p.stop = stopping.Done()
	var watching sync.WaitGroup
	p.stopOnPause = func() {
		sole := p.asked.sole
		watching.Go(func() { p.awaitPause(stopping, sole, stop) })
	}

	p.before, _ = p.store.LastPass()
	endTracking := s.track(working, p)
	defer p.writer.Unpublish()
	failure := p.giveUpUnbegun(p.run(working))
	if _, overtaken := errors.AsType[*executor.OvertakenError](failure); !overtaken {
		failure = cmp.Or(failure, p.sealEpoch(working))
	}
	if cause := context.Cause(working); errors.Is(cause, state.ErrLeaseLost) {
		failure = cause
	}
	p.conclude(failure)
	endTracking()
	news := p.keepRecord()
	stop()
	watching.Wait()
	return p.report(news)
}

// keepRecord stores the pass, and reports whether it differs from the last one. Only then does the history get it.
func (p *pass) keepRecord() (news bool) {
	keep, news := p.writer.Note, !Repeats(p.record, p.before)
	if news {
		keep = p.writer.Record
	} else if !p.standsAsBefore() {
		keep = p.writer.Revise
	}
	// A request stands until what became of it is on record.
	err := keep(p.record)
	if err == nil {
		err = p.closeRequests()
	}
	if p.decision.Last != nil && err == nil {
		err = p.writer.Checkpoint()
	}
	switch {
	case err == nil, p.record.Outcome == state.Failed:
	case p.record.Succeeded(), p.record.Outcome == state.Partial:
		p.record.Outcome, p.record.Error = state.Failed, err.Error()
		news = true
	default:
		p.warn("the state could not be updated at the end of this pass: %s", WithoutLocalPorts(err.Error()))
		news = true
	}
	return news
}

// awaitPause stops a pass when a pause arrives in the inbox, or the cancellation of work that the pass may do.
func (p *pass) awaitPause(ctx context.Context, sole *state.Request, stop func()) {
	look := func() {
		requests, _ := p.store.Requests()
		if slices.ContainsFunc(requests, func(request state.Request) bool {
			ownWork := sole == nil || sole.ID == request.Subject
			return request.Kind == state.RequestPause || request.Kind == state.RequestCancel && ownWork
		}) {
			stop()
		}
	}
	hints := p.hints.Inbox
	if hints == nil {
		// Without the watch, the pause takes hold at the next pass.
		hints, _ = p.store.WatchInbox(ctx)
		look()
	}
	for {
		select {
		case <-hints:
			p.hinted.Store(true)
			look()
		case <-ctx.Done():
			return
		}
	}
}
