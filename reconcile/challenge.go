package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"keelson.dev/keelson/state"
)

// A command answers at its next look at the inbox. These leave it many.
const challengeLimit, challengeBranchLimit = 5 * time.Second, 30 * time.Second

// commandWaits finds out whether the command that made a request is still running, on whatever machine.
// It leaves a challenge in the inbox, which that command takes out. So nothing rests on clocks or process IDs.
func (p *pass) commandWaits(ctx context.Context, request state.Request) (bool, error) {
	challenge, err := p.store.Submit(state.Request{Kind: state.RequestChallenge, Subject: request.ID})
	if err != nil {
		return false, err
	}
	limit := challengeLimit
	if p.store.Branch() != "" {
		limit = challengeBranchLimit
	}
	ticker := time.NewTicker(p.followInterval())
	defer ticker.Stop()
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
		requests, err := p.store.Requests()
		if err != nil {
			return false, err
		}
		listed := func(id string) bool {
			return slices.ContainsFunc(requests, func(other state.Request) bool { return other.ID == id })
		}
		if !listed(challenge.ID) {
			return listed(request.ID) && !state.Cancels(requests, request.ID), nil
		}
	}
	return false, p.store.Withdraw(challenge.ID)
}

// answerChallenges tells a pass that the command of this request still waits.
func (r *Reconciler) answerChallenges(id string) error {
	requests, err := r.store.Requests()
	for _, request := range requests {
		if request.Kind == state.RequestChallenge && request.Subject == id {
			err = errors.Join(err, r.store.Withdraw(request.ID))
		}
	}
	return err
}
