package daemon

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func TestTheNextPassComesWhenTheFirstBackOffEnds(t *testing.T) {
	retryIn := func(wait time.Duration) state.Failures {
		return state.Failures{state.WorkHooks: {RetryAt: noon.Add(wait)}, state.WorkRepair: {}}
	}
	// A back-off that has ended must not make the loop spin.
	for _, c := range []struct{ cluster, host, want time.Duration }{
		{time.Hour, time.Hour, time.Minute},
		{time.Second, 2 * time.Second, time.Second},
		{2 * time.Second, time.Second, time.Second},
		{-time.Second, 0, time.Minute},
		{-time.Second, time.Second, time.Second},
	} {
		current := &state.State{
			Cluster: state.Cluster{Failures: retryIn(c.cluster)},
			Hosts:   map[string]state.Host{"a": {Failures: retryIn(c.host)}, "b": {}},
		}
		expect.Same(t, c.want, untilNextPass(current, time.Minute, noon))
	}
}

func TestARequestDuringAPassIsNotLeftForTheNextPoll(t *testing.T) {
	s := newSite(t)
	asked, let := make(chan struct{}, 1), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hint(asked)
		<-let
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(server.Close)
	s.options.Repo = server.URL
	s.loop()
	<-asked
	store := s.store()
	expect.Must(store.Submit(state.Request{Kind: state.RequestPause}))
	close(let)
	s.eventually("the pause is taken", func() bool {
		current, err := store.Read()
		return err == nil && current.Cluster.Paused != nil
	})
}

func TestTheLoopWakesForWorkThatWasPutOff(t *testing.T) {
	report := reconcile.Report{Pass: state.Pass{Started: noon.Add(-time.Minute)}}
	expect.Same(t, time.Hour, untilWake(report, time.Hour, noon))
	for wakeAt, want := range map[time.Time]time.Duration{
		{}: time.Hour, noon.Add(time.Minute): time.Minute, noon.Add(2 * time.Hour): time.Hour,
		// One that came during the pass is due; an older one must not make the loop spin.
		noon.Add(-time.Second): 0, noon.Add(-time.Hour): time.Hour,
	} {
		report.WakeAt = wakeAt
		expect.Same(t, want, untilWake(report, time.Hour, noon))
	}
}
