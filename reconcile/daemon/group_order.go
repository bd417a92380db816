package daemon

import (
	"context"
	"time"

	"keelson.dev/keelson/state"
)

// headStart is about what an idle pass takes at most.
const headStart = 5 * time.Second

// awaitPredecessor gives a cluster a moment to pass over a commit. One that changes nothing there is then no cause
// for a refusal, and none for an entry in the history of the cluster that comes after it.
func (l *groupLoop) awaitPredecessor(ctx context.Context, name, commit string) {
	ctx, cancel := context.WithTimeout(ctx, headStart)
	defer cancel()
	for woken := false; ctx.Err() == nil; woken = true {
		l.mu.Lock()
		first, passed, passEnded := l.members[name], l.commits[name] == commit, l.passEnded
		l.mu.Unlock()
		if passed {
			return
		}
		if first != nil && !woken {
			hint(first.calls)
		}
		select {
		case <-passEnded:
		case <-ctx.Done():
		}
	}
}

// notePass wakes the clusters that wait, if this one has got further.
func (l *groupLoop) notePass(name string, pass state.Pass, before *state.Pass) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commits[name] = pass.Commit
	close(l.passEnded)
	l.passEnded = make(chan struct{})
	if !pass.Succeeded() || before != nil && before.Succeeded() && before.Commit == pass.Commit {
		return
	}
	for _, m := range l.members {
		if m.waits.Swap(false) {
			hint(m.calls)
		}
	}
}
