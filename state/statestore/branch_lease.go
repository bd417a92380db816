package statestore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/state"
)

// branchLease writes to a branch. Each write moves the branch and the lease in
// one atomic push, so the server itself turns down a writer whose lease has
// gone to another, however late its push arrives.
type branchLease struct {
	branch *branch
	holder state.Holder
	token  string

	// mu orders the writer's pushes and the renewals, and guards the rest.
	mu     sync.Mutex
	held   *leaseTerm
	serial uint64
	beat   state.Heartbeat
	// claimed and base are where the lease and the branch must stand for the next push.
	claimed, base *git.Version
	// regain says why the lease could not be taken again.
	regain error
}

func (b *branch) lock(holder state.Holder) (lease, error) {
	l := &branchLease{branch: b, holder: holder, token: rand.Text()}
	if err := l.acquire(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *branchLease) claim(since time.Time) claim {
	holder := l.holder
	holder.Until = since.Add(leaseDuration).UTC()
	return claim{Holder: &holder, Token: l.token, Serial: l.serial, Heartbeat: l.beat}
}

func (l *branchLease) acquire() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*readTimeout)
	defer cancel()
	var failure error
	var tried *git.Version
	for attempt := 0; ; attempt++ {
		current, found, err := l.branch.fetchClaim(ctx)
		switch rival := found.Token != l.token; {
		case err != nil:
			return err
		case rival && found.stands():
			return &state.LockedError{Holder: *found.Holder}
		case rival && tried != nil && !current.Is(tried):
			// The winner of the race has come and gone, and has done the work.
			return &state.LockedError{}
		case attempt == pushAttempts:
			return fmt.Errorf("cannot take the lease on the state: %w", failure)
		}
		l.serial++
		l.beat = found.Heartbeat
		since := time.Now()
		next, err := current.Instead(l.claim(since).message(), nil)
		if err != nil {
			return err
		}
		tried, failure = current, l.push(ctx, next)
		if failure == nil {
			l.held, l.claimed, l.base = newLeaseTerm(since), next, nil
			go l.keep(l.held)
			return nil
		}
		backOff(ctx, attempt)
	}
}

func (l *branchLease) push(ctx context.Context, versions ...*git.Version) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	return l.branch.refs.Push(ctx, versions...)
}

// keep renews the lease whenever no write has done so.
func (l *branchLease) keep(held *leaseTerm) {
	due := func() time.Duration { return renewAfter - time.Since(*held.renewed.Load()) }
	for {
		select {
		case <-held.ctx.Done():
			return
		case <-time.After(due()):
		}
		l.mu.Lock()
		if l.held == held && due() <= 0 {
			// It fails only with the term, which keeps the cause.
			_ = l.advance(nil)
		}
		l.mu.Unlock()
	}
}

// advance renews the lease, and with it moves the branch to commit unless that
// is nil. It outlasts an outage for as long as the term does. The caller holds l.mu.
func (l *branchLease) advance(commit *git.Version) error {
	l.serial++
	held, first := l.held, time.Now()
	for attempt, refusals := 0, 0; held.check() == nil; attempt++ {
		since := time.Now()
		failure := l.pushWithClaim(since, commit)
		if failure == nil {
			held.extend(since)
			return nil
		}
		if held.ctx.Err() == nil {
			held.trouble.Store(&failure)
		}
		current, found, err := l.branch.fetchClaim(held.ctx)
		switch {
		case err != nil:
		case found.Token != l.token && found.stands():
			held.lose(&state.LockedError{Holder: *found.Holder})
		case found.Token != l.token:
			held.lose(fmt.Errorf("%s was deleted or taken by another", current.Ref()))
		case found.Serial == l.serial:
			// The push arrived, and only its answer was lost. Which attempt it was is not known.
			l.claimed = current
			held.extend(first)
			return nil
		default:
			l.claimed = current
			if commit != nil && errors.Is(failure, git.ErrRefused) {
				refusals++
				if refusals == pushAttempts {
					return fmt.Errorf("cannot write the state: %w", failure)
				}
			}
		}
		backOff(held.ctx, attempt)
	}
	return held.check()
}

func (l *branchLease) pushWithClaim(since time.Time, commit *git.Version) error {
	versions, follow := []*git.Version{}, l.claimed.Instead
	if commit != nil {
		// Over HTTP, a reader can only fetch the claim that it was shown while that is
		// an ancestor. Writes come too fast to race with; a quiet renewal drops the chain.
		versions, follow = append(versions, commit), l.claimed.Next
	}
	next, err := follow(l.claim(since).message(), nil)
	if err == nil {
		err = l.push(l.held.ctx, append(versions, next)...)
	}
	if err == nil {
		l.claimed = next
	}
	return err
}

// check returns why this writer may not write. The caller holds l.mu.
func (l *branchLease) check() error {
	if l.regain != nil {
		return l.regain
	}
	return l.held.check()
}

func (l *branchLease) term() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held.check() == nil {
		return l.held.ctx
	}
	l.regain = l.acquire()
	if l.regain == nil {
		return l.held.ctx
	}
	l.regain = fmt.Errorf("%w, and cannot be taken again yet: %w", state.ErrLeaseLost, l.regain)
	ended, end := context.WithCancelCause(context.Background())
	end(l.regain)
	return ended
}

func (l *branchLease) renew() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.check(); err != nil {
		return err
	}
	held := l.held
	// Renewals go on during the read, which may take longer than they can wait.
	l.mu.Unlock()
	tip, err := l.branch.fetchTip(held.ctx)
	l.mu.Lock()
	if err != nil {
		return err
	}
	l.base = tip
	l.branch.tip.Store(tip)
	l.branch.held.Store(held)
	return nil
}

// release also gives back a lease that was given up, so that nobody has to wait for its end.
func (l *branchLease) release() error {
	// This stops a renewal that is under way. Only the writer's own calls replace l.held.
	l.held.end(errClosed)
	l.mu.Lock()
	defer l.mu.Unlock()
	// A later writer of this process may hold the lease by now.
	if held := l.branch.held.Load(); held != nil && held.ctx.Err() != nil {
		l.branch.held.CompareAndSwap(held, nil)
	}
	ctx, cancel := context.WithTimeout(context.Background(), pushTimeout)
	defer cancel()
	l.serial++
	for attempt := 0; ; attempt++ {
		free, err := l.claimed.Instead(claim{Token: l.token, Serial: l.serial, Heartbeat: l.beat}.message(), nil)
		if err == nil {
			err = l.push(ctx, free)
		}
		if err == nil {
			return nil
		}
		current, found, failed := l.branch.fetchClaim(ctx)
		if failed == nil && (found.Token != l.token || found.Holder == nil) {
			return nil
		}
		if failed != nil || attempt == pushAttempts || !backOff(ctx, attempt) {
			return fmt.Errorf("cannot give back the lease on the state, so it runs out within %s: %w",
				leaseDuration, err)
		}
		l.claimed = current
	}
}
