package reconcile

import (
	"context"
	"sync"
	"time"
)

// lookInterval lets the steps of one batch share a look at the repository.
const lookInterval = time.Second

// headWatch tells a running plan when the followed commit gets other content, such as that of a revert.
type headWatch struct {
	pass *pass
	// moved is closed at that moment.
	moved chan struct{}

	mu       sync.Mutex
	hasMoved bool
	// nextLook is when a batch may ask the repository again.
	nextLook time.Time
}

// watchHead looks at each interval and each hint, until end is called. end reports whether the commit has moved.
// A single run and the pass of a request stay on their commit.
func (p *pass) watchHead(ctx context.Context) (watch *headWatch, end func() bool) {
	watch = &headWatch{pass: p, moved: make(chan struct{})}
	if !watch.follows() {
		return watch, func() bool { return false }
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { watch.poll(ctx) })
	return watch, func() bool {
		cancel()
		watching.Wait()
		return watch.hasMoved
	}
}

func (w *headWatch) follows() bool {
	return w.pass.hints.Interval != 0 && w.pass.source != nil && w.pass.asked.sole == nil
}

func (w *headWatch) poll(ctx context.Context) {
	hints := w.pass.hints
	ticker := time.NewTicker(hints.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.moved:
			return
		case <-ticker.C:
		case <-hints.Commits:
			w.pass.hinted.Store(true)
		case <-hints.Calls:
			w.pass.hinted.Store(true)
		}
		w.mu.Lock()
		w.look(ctx)
		w.mu.Unlock()
	}
}

// beforeBatch returns once the repository has been asked.
func (w *headWatch) beforeBatch(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.follows() && time.Now().After(w.nextLook) {
		w.look(ctx)
	}
}

func (w *headWatch) look(ctx context.Context) {
	if w.hasMoved {
		return
	}
	p := w.pass
	// A commit that is invalid may be an attempt at a revert.
	head, hash, _ := p.head(ctx)
	same := head != nil && p.target != nil && head.Digest == p.target.Digest
	switch {
	case hash == "":
		// A repository that is down says nothing, and must not make every batch wait.
		w.nextLook = time.Now().Add(p.hints.Interval)
	case hash == p.fetched || same:
		w.nextLook = time.Now().Add(lookInterval)
	default:
		w.hasMoved = true
		close(w.moved)
	}
}
