package statestore

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestOneOfARaceGetsTheLease(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *repository) {
		// First for a ref that does not exist, and then for one that was given back.
		for range 2 {
			writers, failures := make([]*Writer, 3), make([]error, 3)
			var race sync.WaitGroup
			for i := range writers {
				s := r.site()
				race.Go(func() { writers[i], failures[i] = s.Lock(LockOptions{}) })
			}
			race.Wait()
			winners := 0
			for i, w := range writers {
				if w == nil {
					wantLocked(t, failures[i], os.Getpid())
					continue
				}
				winners++
				expect.OK(t, w.Close())
			}
			same(t, 1, winners)
		}
	})
}

// The tests in a bubble run on its clock, in which a minute takes no time.

func TestLeaseIsRenewedAndLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRepository(t)
		w := r.site().writer()
		held, cancel := w.WhileHeld(t.Context())
		defer cancel()
		objects := func() string { return strings.Fields(r.git("count-objects"))[0] }
		before := objects()
		time.Sleep(3*leaseDuration + time.Second)
		expect.OK(t, held.Err())
		wantError(t, r.site().lockError(), nil, "its lease runs out at")
		same(t, before, objects())
		same(t, leaseRef, r.git("for-each-ref", "--format=%(refname)"))

		expect.OK(t, w.Close())
		holder, err := r.site().Holder()
		expect.OK(t, err)
		same(t, nil, holder)
	})
}

// outage hides the repository until the function that it returns is called.
func (r *repository) outage() func() {
	expect.OK(r.t, os.Rename(r.dir, r.dir+".away"))
	return func() { expect.OK(r.t, os.Rename(r.dir+".away", r.dir)) }
}

func TestShortOutageKeepsTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRepository(t)
		w := r.site().writer()
		held, cancel := w.WhileHeld(t.Context())
		defer cancel()
		over := r.outage()
		time.Sleep(giveUpAfter - 10*time.Second)
		synctest.Wait()
		over()
		time.Sleep(leaseDuration)
		expect.OK(t, held.Err())
		addHosts(t, w, "a")
	})
}

func TestHolderThatCannotRenewStopsBeforeItsLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRepository(t), time.Now()
		s := r.site()
		w := s.writer()
		addHosts(t, w, "a")
		request := s.submit(state.RequestApprove)
		held, cancel := w.WhileHeld(t.Context())
		defer cancel()

		over := r.outage()
		<-held.Done()
		synctest.Wait()
		over()
		same(t, giveUpAfter, time.Since(began))
		wantError(t, context.Cause(held), state.ErrLeaseLost, "could not be renewed for 45s", "not a git repository")
		_, loadErr := w.Load()
		for _, err := range []error{
			loadErr,
			addHost(w, "b"),
			w.PutSecret("key", nil),
			w.Record(state.Pass{}),
			w.Note(state.Pass{}),
			w.Replace(state.Empty(), nil),
			s.Withdraw(request.ID),
		} {
			wantError(t, err, state.ErrLeaseLost)
		}

		// To others it is a holder that was killed.
		wantLocked(t, r.site().lockError(), os.Getpid())
		time.Sleep(leaseDuration - giveUpAfter)
		next := r.site().writer()
		addHosts(t, next, "c")

		held, cancel = w.WhileHeld(t.Context())
		defer cancel()
		wantError(t, context.Cause(held), state.ErrLeaseLost, "cannot be taken again yet", "locked by another")
		expect.OK(t, next.Close())
		held, cancel = w.WhileHeld(t.Context())
		defer cancel()
		_, err := w.Load()
		expect.OK(t, errors.Join(err, held.Err()))
		addHosts(t, w, "d")
		expect.OK(t, s.Withdraw(request.ID))
		r.site().wantHosts("a c d")
	})
}

func TestRenewalFindsTheLeaseTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRepository(t), time.Now()
		held, cancel := r.site().writer().WhileHeld(t.Context())
		defer cancel()
		r.git("update-ref", "-d", leaseRef)
		<-held.Done()
		same(t, renewAfter, time.Since(began))
		wantError(t, context.Cause(held), state.ErrLeaseLost, "was deleted or taken")
	})
}

// The successor has written nothing, so only the lease can stop the late push.
func TestStalledPushIsTurnedDownByTheServer(t *testing.T) {
	t.Parallel()
	r := servedRepository(t)
	w := r.site().writer()
	addHosts(t, w, "a")
	held, cancel := w.WhileHeld(t.Context())
	defer cancel()
	stalled := make(chan struct{})
	resume := make(chan struct{})
	result := make(chan error)
	r.nextPush(func(response http.ResponseWriter, request *http.Request, git http.Handler) {
		close(stalled)
		<-resume
		git.ServeHTTP(response, request)
	})
	go func() { result <- addHost(w, "late") }()
	<-stalled
	r.put(leaseRef, t.TempDir(),
		claim{Token: "stalled", Holder: &state.Holder{PID: 1, Until: time.Now().Add(-time.Second)}}.message())
	next := r.site().writer()
	close(resume)

	wantError(t, <-result, state.ErrLeaseLost, "locked by another")
	<-held.Done()
	expect.OK(t, w.Close())
	addHosts(t, next, "b")
	r.site().wantHosts("a b")
}

func TestPushesOutliveABadLink(t *testing.T) {
	t.Parallel()
	r := servedRepository(t)
	for name, trouble := range map[string]interception{
		"push lost": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusBadGateway)
		},
		"answer lost": func(w http.ResponseWriter, request *http.Request, git http.Handler) {
			git.ServeHTTP(httptest.NewRecorder(), request)
			w.WriteHeader(http.StatusGatewayTimeout)
		},
	} {
		s := r.site()
		r.nextPush(trouble)
		w := s.writer()
		r.nextPush(trouble)
		addHosts(t, w, name)
		r.nextPush(trouble)
		_, err := s.Submit(state.Request{Kind: state.RequestRetry})
		same(t, name == "push lost", err != nil)
		r.nextPush(trouble)
		expect.OK(t, w.Close())
	}
	r.site().wantHosts("answer lost push lost")
	r.site().wantRequests(state.RequestRetry)
	same(t, "3", r.commits())
}

func TestOutageIsNotTakenForALostState(t *testing.T) {
	t.Parallel()
	r := servedRepository(t)
	w := r.site().writer()
	addHosts(t, w, "a")
	r.down.Store(true)
	_, readErr := r.site().Read()
	_, secretErr := r.site().Secret("key")
	_, loadErr := w.Load()
	for _, err := range []error{readErr, secretErr, loadErr, r.site().lockError(), addHost(w, "b")} {
		wantError(t, err, state.ErrUnreachable, "503")
	}
	r.down.Store(false)
	_, err := w.Load()
	expect.OK(t, err)
	addHosts(t, w, "c")
	r.site().wantHosts("a c")
}

func TestWatchOfABranchInbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRepository(t), time.Now()
		hints, err := r.site().WatchInbox(t.Context())
		expect.OK(t, err)
		r.site().submit(state.RequestPause)
		<-hints
		same(t, inboxPoll, time.Since(began))
		// A request that waits is no news.
		time.Sleep(time.Minute)
		same(t, 0, len(hints))
	})
}
