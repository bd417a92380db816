package reconcile

import (
	"context"
	"sync"
	"time"
)

// watchHead closes yield when the followed commit gets other content, such as that of a revert. A single run and
// the pass of a request stay on their commit. end stops the watch, and reports whether yield was closed.
func (p *pass) watchHead(ctx context.Context) (yield <-chan struct{}, end func() bool) {
	if p.hints.Interval == 0 || p.source == nil || p.asked.sole != nil {
		return nil, func() bool { return false }
	}
	ctx, cancel := context.WithCancel(ctx)
	closing, moved := make(chan struct{}), false
	var watching sync.WaitGroup
	watching.Go(func() {
		moved = p.awaitOtherContent(ctx)
		if moved {
			close(closing)
		}
	})
	return closing, func() bool {
		cancel()
		watching.Wait()
		return moved
	}
}

func (p *pass) awaitOtherContent(ctx context.Context) bool {
	ticker := time.NewTicker(p.hints.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		case <-p.hints.Commits:
			p.hinted.Store(true)
		case <-p.hints.Calls:
			p.hinted.Store(true)
		}
		// A commit that is invalid may be an attempt at a revert. A repository that is down says nothing.
		head, hash, _ := p.head(ctx)
		same := head != nil && p.target != nil && head.Digest == p.target.Digest
		if hash != "" && hash != p.fetched && !same {
			return true
		}
	}
}
