package reconcile

import (
	"context"
	"time"

	"keelson.dev/keelson/state"
)

// settleLimit is how long services that are not healthy yet are given, and settleInterval how often they are asked.
const settleLimit, settleInterval = 45 * time.Second, 500 * time.Millisecond

// settling waits a moment when all that is wrong is a service that may only be starting.
func (p *pass) settling(ctx context.Context) bool {
	hindered := p.trouble != nil || len(p.record.Refusals) > 0 || p.asked.onlySnapshots() ||
		p.writer.Snapshot().Cluster.Paused != nil
	if !p.interactive && len(p.record.Steps) == 0 || hindered ||
		!hasResult(p.decision.Last.Hosts, state.HostUnhealthy, state.HostUnknown) {
		return false
	}
	p.enter(state.StageSettle)
	if p.settleBy.IsZero() {
		p.settleBy = time.Now().Add(settleLimit)
	}
	select {
	case <-time.After(settleInterval):
		return time.Now().Before(p.settleBy)
	case <-p.hints.Commits:
	case <-p.hints.Calls:
	case <-p.stop:
		return false
	case <-ctx.Done():
		return false
	}
	// A new commit does not wait for a service that it may be meant to fix.
	p.hinted.Store(true)
	return !p.headHasMoved(ctx) && time.Now().Before(p.settleBy)
}

// headHasMoved leaves a repository that cannot be read to the next pass.
func (p *pass) headHasMoved(ctx context.Context) bool {
	if p.source == nil || p.asked.sole != nil {
		return false
	}
	head, err := p.source.Head(ctx)
	return err == nil && head.Hash != p.fetched
}
