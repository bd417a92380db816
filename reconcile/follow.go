package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/state"
)

// followInterval is how often the inbox and the last pass are looked at for an answer.
// A git server is asked less often than a directory.
func (r *Reconciler) followInterval() time.Duration {
	if r.store.Branch() != "" {
		return 2 * time.Second
	}
	return 250 * time.Millisecond
}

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
		request, err = r.Submit(request)
	}
	if err != nil {
		return state.Pass{}, err
	}
	record, err := r.await(ctx, request)
	if slices.Contains(record.Dropped, request.ID) {
		return state.Pass{}, fmt.Errorf(
			"the request to %s was cancelled, or given up while this command did not answer", request)
	}
	if request.Destructive() {
		// Whatever has ended this command, no later pass may begin the work.
		err = errors.Join(err, r.store.Withdraw(request.ID))
	}
	return record, err
}

func (r *Reconciler) await(ctx context.Context, request state.Request) (state.Pass, error) {
	ticker := time.NewTicker(r.followInterval())
	defer ticker.Stop()
	var looked time.Time
	for {
		if record, found := r.passFor(request.ID, &looked); found {
			return record, nil
		}
		// A loop that has died leaves the work to this process. An outage says nothing about the loop.
		if holder, err := r.store.Holder(); holder == nil && !errors.Is(err, state.ErrUnreachable) {
			record, err := r.once(ctx, requested{retry: true, sole: &request, own: true})
			if !errors.As(err, new(*state.LockedError)) {
				return record, err
			}
		}
		if request.Destructive() {
			// The next turn tries again, and without an answer the request is dropped.
			_ = r.answerChallenges(request.ID)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return state.Pass{}, r.stopWaiting(request)
		}
	}
}

// stopWaiting says what becomes of a request whose command is interrupted.
func (r *Reconciler) stopWaiting(request state.Request) error {
	if !request.Destructive() {
		return fmt.Errorf("stopped waiting; the request stands until `keelson cancel %s`, "+
			"and `keelson status` shows how it ends", request.ID)
	}
	if err := r.retract(request); err != nil {
		return fmt.Errorf("stopped waiting, and could not withdraw the request: %w", err)
	}
	return errors.New(
		"stopped waiting; the request is withdrawn unless its work has begun, which `keelson status` shows")
}

// passFor finds the pass that ended a request. It reads the history only when there has been a pass since it last
// looked.
func (r *Reconciler) passFor(id string, looked *time.Time) (state.Pass, bool) {
	last, _ := r.store.LastPass()
	if last == nil || last.Finished.Equal(*looked) {
		return state.Pass{}, false
	}
	history := r.store.History()
	// A pass that was interrupted has put the request in the state, and the next one goes on without naming it.
	taken := false
	for record := range history.All() {
		taken = taken || slices.Contains(record.Requests, id)
		if taken && record.Outcome != state.Interrupted || slices.Contains(record.Dropped, id) {
			return record, true
		}
	}
	// Passes that cannot be read are not the one that was just written.
	if !errors.Is(history.Err(), state.ErrUnreachable) {
		*looked = last.Finished
	}
	return state.Pass{}, false
}
