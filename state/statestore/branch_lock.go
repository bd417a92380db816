package statestore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// The times of a lease, each counted from the start of the push that last renewed it.
const (
	renewAfter = 15 * time.Second
	// giveUpAfter leaves the rest of the term for steps to stop, and for clocks to differ.
	giveUpAfter   = 45 * time.Second
	leaseDuration = time.Minute
)

const (
	// pushTimeout lets a push that hangs be tried again before the lease is given up.
	pushTimeout = 20 * time.Second
	// pushAttempts tells a ref that another push has locked for a moment from one that may not be written.
	pushAttempts = 5
)

// claim is the message of the commit that the lease's ref points to.
type claim struct {
	header
	// Holder is nil once the lease has been given back.
	Holder *state.Holder `json:"holder,omitempty"`
	// Token tells writers apart, and Serial counts one's pushes, so that it can
	// see whether a push whose answer was lost has arrived.
	Token  string `json:"token"`
	Serial uint64 `json:"serial"`
	// Heartbeat goes with pushes that are made anyway, so that an idle pass needs none of its own.
	Heartbeat state.Heartbeat `json:"heartbeat,omitzero"`
}

func (c claim) message() string {
	c.FormatVersion = layoutFormat
	// Numbers, strings and the present time always encode.
	data, _ := json.Marshal(c)
	return string(data) + "\n"
}

func (c claim) stands() bool { return c.Holder != nil && time.Now().Before(c.Holder.Until) }

func (b *branch) fetchClaim(ctx context.Context) (*git.Version, claim, error) {
	version, err := b.fetch(ctx, b.lastLease.Load())
	if err != nil {
		return nil, claim{}, err
	}
	b.lastLease.Store(version)
	var found claim
	if !version.Exists() {
		return version, found, nil
	}
	message, where := []byte(version.Message()), version.Ref()+" in "+b.refs.String()
	if err := versioned.Check(where, message, layoutFormat); err != nil {
		return nil, claim{}, err
	}
	if json.Unmarshal(message, &found) != nil || found.Token == "" {
		return nil, claim{}, fmt.Errorf("%s is not a lease; make sure that no Keelson runs, and delete that ref", where)
	}
	return version, found, nil
}

func (b *branch) presence() (*state.Holder, state.Heartbeat, error) {
	_, found, err := b.fetchClaim(context.Background())
	if err != nil || !found.stands() {
		return nil, found.Heartbeat, err
	}
	return found.Holder, found.Heartbeat, nil
}

// Renewed is when the holder of a lease last showed that it lives. It is zero for a lock that ends with its process.
func Renewed(holder state.Holder) time.Time {
	if holder.Until.IsZero() {
		return time.Time{}
	}
	return holder.Until.Add(-leaseDuration)
}

// leaseTerm is one unbroken time for which a writer holds the lease.
type leaseTerm struct {
	ctx context.Context
	end context.CancelCauseFunc
	// renewed is when the last push that is known to have arrived began.
	renewed atomic.Pointer[time.Time]
	expiry  *time.Timer
	// trouble is why the last push failed, and noted the last pass if it was not worth a commit.
	trouble atomic.Pointer[error]
	noted   atomic.Pointer[[]byte]
}

func newLeaseTerm(since time.Time) *leaseTerm {
	t := &leaseTerm{}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.renewed.Store(&since)
	// A timer of its own, so that no push that hangs can put the end off.
	t.expiry = time.AfterFunc(giveUpAfter-time.Since(since), t.runOut)
	context.AfterFunc(t.ctx, func() { t.expiry.Stop() })
	return t
}

func (t *leaseTerm) extend(since time.Time) {
	// A term that has ended stays so: its steps have been told to stop.
	if t.check() == nil {
		t.renewed.Store(&since)
		t.trouble.Store(nil)
		t.expiry.Reset(giveUpAfter - time.Since(since))
	}
}

// check returns why the term is over, if it is.
func (t *leaseTerm) check() error {
	// Timers stand still while the machine sleeps, and the wall clock does not.
	if since := *t.renewed.Load(); max(time.Since(since), time.Since(since.Round(0))) >= giveUpAfter {
		t.runOut()
	}
	return context.Cause(t.ctx)
}

func (t *leaseTerm) runOut() {
	cause := errors.New("the process or the server stood still")
	if trouble := t.trouble.Load(); trouble != nil {
		cause = *trouble
	}
	t.lose(fmt.Errorf("it could not be renewed for %s: %w", giveUpAfter, cause))
}

func (t *leaseTerm) lose(cause error) {
	t.end(fmt.Errorf("%w, so the work was stopped, and the next pass goes on from there: %w",
		state.ErrLeaseLost, cause))
}

// backOff waits longer after each failure, and unevenly, so that rivals part. It is false when ctx has ended.
func backOff(ctx context.Context, failures int) bool {
	longest := 50 * time.Millisecond << min(failures, 6)
	select {
	case <-time.After(longest/2 + rand.N(longest/2)):
		return true
	case <-ctx.Done():
		return false
	}
}
