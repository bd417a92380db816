package reconcile

import (
	"testing"
	"time"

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
		current := &state.State{Cluster: state.Cluster{Failures: retryIn(c.cluster)}, Hosts: map[string]state.Host{"a": {Failures: retryIn(c.host)}, "b": {}}}
		same(t, c.want, untilNextPass(current, time.Minute, noon))
	}
}
