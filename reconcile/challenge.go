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
		if !slices.ContainsFunc(requests, func(other state.Request) bool { return other.ID == challenge.ID }) {
			return !state.Cancels(requests, request.ID), nil
		}
	}
	return false, p.store.Withdraw(challenge.ID)
}

// dropIfAbandoned reports whether the request's command has ended, and then notes that the request is dropped.
func (p *pass) dropIfAbandoned(ctx context.Context, request state.Request) (bool, error) {
	if p.asked.own && p.asked.sole.ID == request.ID {
		return false, nil
	}
	if waits, err := p.commandWaits(ctx, request); waits || err != nil {
		return false, err
	}
	p.record.Dropped = append(p.record.Dropped, request.ID)
	p.warn("the request to %s was dropped, because the command that made it has ended", request)
	return true, nil
}

// dropAbandonedWork disarms a destruction or a restore whose pass was killed before it began.
func (p *pass) dropAbandonedWork(ctx context.Context) error {
	request, armed := p.writer.Snapshot().Unbegun()
	if !armed {
		return nil
	}
	if dropped, err := p.dropIfAbandoned(ctx, request); !dropped {
		return err
	}
	return p.disarm(request)
}

// giveUpUnbegun ends a pass that could not begin a destruction or a restore. Its command ends with it,
// unless that waits for a loop which is only being restarted.
func (p *pass) giveUpUnbegun(failure error) error {
	request, armed := p.writer.Snapshot().Unbegun()
	if !armed || p.stopped() && !p.asked.own {
		return failure
	}
	if err := p.disarm(request); err != nil {
		return errors.Join(failure, err)
	}
	outcome := fmt.Sprintf("the request to %s was given up before it disturbed the cluster", request)
	if failure != nil || p.stopped() || len(p.record.Refusals) > 0 {
		p.warn("%s", outcome)
		return failure
	}
	causes := []string{outcome}
	for _, result := range p.record.Steps {
		if result.Error != "" {
			causes = append(causes, strings.TrimPrefix(result.Host+": "+result.Error, ": "))
		}
	}
	return errors.New(strings.Join(causes, "\n"))
}

func (p *pass) disarm(request state.Request) error {
	before := p.writer.Snapshot()
	change, _ := before.Cancel(request.ID)
	if err := p.writer.Update("give up "+request.ID, func(*state.State) state.Change { return change }); err != nil {
		return err
	}
	return dropCommitsOf(p.writer, before)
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
