package observe

import (
	"context"
	"sync"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// ObserveAtRest is Observe for a pass, which holds the state's lock. A script that changes
// a host is then one that an earlier pass has left, and nothing may be planned on facts
// that it is still changing. So it is waited for, and a host where it goes on is out of reach.
func (f *Fleet) ObserveAtRest(
	ctx context.Context, cluster *spec.Cluster, current *state.State, keys *pki.Keys,
) (facts.Observation, error) {
	seen, err := f.Observe(ctx, cluster, current, keys)
	busy := busyIn(seen)
	if err != nil || len(busy) == 0 {
		return seen, err
	}
	var group sync.WaitGroup
	for _, endpoint := range busy {
		m := f.machines[endpoint]
		group.Go(func() { m.AwaitRest(ctx) })
	}
	group.Wait()
	seen, err = f.Observe(ctx, cluster, current, keys)
	for _, endpoint := range busyIn(seen) {
		seen.Hosts[endpoint] = f.machines[endpoint].GiveUpOnRest()
	}
	return seen, err
}

func busyIn(seen facts.Observation) (busy []facts.Endpoint) {
	for endpoint, host := range seen.Hosts {
		if host.Busy && host.Access == facts.Reachable {
			busy = append(busy, endpoint)
		}
	}
	return busy
}
