package statestore

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

const progressRef = "refs/keelson/progress/ops/state"

func TestProgressReachesAnotherMachineAndLeavesNoHistory(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *repository) {
		reader := siteAt(t, r.location())
		same(t, nil, expect.Must(reader.Progress()))
		// The second writer finds the first one's progress in its way.
		for ended := range 2 {
			w := r.site().writer()
			addHosts(t, w, "a")
			commits := r.commits()
			for range 3 {
				expect.OK(t, w.Publish(t.Context(), state.Progress{StepsEnded: ended}))
			}
			progress := expect.Must(reader.Progress())
			same(t, ended, progress.StepsEnded)
			same(t, true, expect.Must(reader.Holder()).Is(progress.Holder))
			same(t, []string{commits, "1"}, []string{r.commits(), r.git("rev-list", "--count", progressRef)})
			expect.OK(t, w.Close())
			wantError(t, w.Publish(t.Context(), state.Progress{}), errClosed)
		}
		r.git("fsck", "--strict")
	})
}

func TestProgressThatHangsHoldsUpNoWrite(t *testing.T) {
	r := servedRepository(t)
	w := r.site().writer()
	ctx, giveUp := context.WithCancel(t.Context())
	arrived, published := make(chan struct{}), make(chan error)
	r.nextPush(func(http.ResponseWriter, *http.Request, http.Handler) {
		close(arrived)
		<-ctx.Done()
	})
	go func() { published <- w.Publish(ctx, state.Progress{}) }()
	<-arrived
	addHosts(t, w, "a")
	giveUp()
	same(t, true, <-published != nil)
	addHosts(t, w, "b")
	r.site().wantHosts("a b")
}

func TestAnIdlePassLeavesItsTimeWithTheLease(t *testing.T) {
	r := newRepository(t)
	w := r.site().writer()
	addHosts(t, w, "a")
	idle := state.Pass{Finished: time.Unix(20, 0), Health: &state.Health{Observed: time.Unix(19, 0)}}
	refs := r.git("for-each-ref")
	expect.OK(t, w.Note(idle))
	same(t, refs, r.git("for-each-ref"))
	// A holder that runs no pass keeps the time of the last.
	expect.OK(t, errors.Join(w.Close(), r.site().writer().Close()))
	_, beat, err := r.site().Presence()
	expect.OK(t, err)
	same(t, idle.Heartbeat(), beat)
}

func TestHealthIsKeptOnlyWithTheLastPass(t *testing.T) {
	r := newRepository(t)
	w, reader := r.site().writer(), r.site()
	pass := state.Pass{Health: &state.Health{APIProblem: "first"}}
	expect.OK(t, w.Record(pass))
	pass.Health = &state.Health{APIProblem: "second"}
	expect.OK(t, w.Revise(pass))
	same(t, pass.Health, expect.Must(reader.LastPass()).Health)
	same(t, []state.Pass{{}}, expect.Must(passesOf(reader.Store)))
}

func TestADirectoryKeepsProgressUntilItsPassEnds(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	expect.OK(t, w.Publish(t.Context(), state.Progress{StepsEnded: 3}))
	same(t, 3, expect.Must(s.Progress()).StepsEnded)
	s.setFile(progressFile, `{"stepsEn`)
	same(t, nil, expect.Must(s.Progress()))
	w.Unpublish()
	same(t, false, exists(s.path(progressFile)))
}
