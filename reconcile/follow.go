package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/state"
)

// followInterval is how often a command looks whether the loop has done its work.
// A git server is asked less often than a folder.
const followInterval, followBranchInterval = 250 * time.Millisecond, 2 * time.Second

// Ask records a request for work and follows it to its end. It runs the pass itself when no loop is running.
func (r *Reconciler) Ask(ctx context.Context, request state.Request) (state.Pass, error) {
	if request.Kind == state.RequestRestore {
		// A restore has a plan of its own, which only the pass that takes the request sees.
		request.Plan = strings.Join(r.options.Approve, " ")
	}
	holder, err := r.store.Holder()
	if err == nil && holder != nil && !holder.Loop {
		err = &state.LockedError{Holder: *holder}
	}
	if err == nil && holder == nil {
		// A request that this process cannot act on would be left for a later pass to find.
		if _, err = r.executor(); err == nil {
			err = r.store.CheckKey()
		}
	}
	if err == nil {
		request, err = r.store.Submit(request)
	}
	if err != nil {
		return state.Pass{}, err
	}
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	if r.store.Branch() != "" {
		ticker.Reset(followBranchInterval)
	}
	var looked time.Time
	for {
		if record, found := r.passFor(request.ID, &looked); found {
			return record, nil
		}
		// A loop that has died leaves the work to this process. An outage says nothing about the loop.
		if holder, err := r.store.Holder(); holder == nil && !errors.Is(err, state.ErrUnreachable) {
			record, err := r.once(ctx, requested{retry: true, onlySnapshots: request.Kind == state.RequestSnapshot})
			if locked := (*state.LockedError)(nil); !errors.As(err, &locked) {
				return record, err
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return state.Pass{}, errors.New("stopped waiting; the request stands, and `keelson status` shows how it ends")
		}
	}
}

// passFor finds the pass that ended a request. It reads the history only when there has been a pass since it last looked.
func (r *Reconciler) passFor(id string, looked *time.Time) (state.Pass, bool) {
	last, _ := r.store.LastPass()
	if last == nil || last.Finished.Equal(*looked) {
		return state.Pass{}, false
	}
	// Passes that cannot be read are not the one that was just written.
	history, err := r.store.History()
	if !errors.Is(err, state.ErrUnreachable) {
		*looked = last.Finished
	}
	// A pass that was interrupted has put the request in the state, and the next one goes on without naming it.
	taken := false
	for _, record := range history {
		if taken = taken || slices.Contains(record.Requests, id); taken && record.Outcome != state.Interrupted {
			return record, true
		}
	}
	return state.Pass{}, false
}
