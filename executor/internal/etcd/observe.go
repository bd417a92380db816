package etcd

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/internal/facts"
)

const (
	// silenceMemory spans the observations of a step, so that a host that drops packets costs them one timeout in all.
	silenceMemory = 10 * time.Second
	// silenceGrace is how much longer than the others such a host is given to show that it is back.
	silenceGrace = 200 * time.Millisecond
)

// Observe asks the members at these addresses, and any more that they name.
// Members are sorted by peer URL. The health of one that does not answer is unknown.
func (c *Client) Observe(ctx context.Context, at []netip.Addr) facts.Etcd {
	return c.observe(ctx, at).Etcd
}

// Expect has the next observation wait in full for an endpoint that was silent.
func (c *Client) Expect(endpoint netip.Addr) { c.noteSilence(endpoint, time.Time{}) }

func (c *Client) observe(ctx context.Context, at []netip.Addr) view {
	return c.survey(ctx, at, c.probe)
}

// survey probes side by side, and ends when no outstanding answer is worth the wait.
func (c *Client) survey(ctx context.Context, at []netip.Addr, probe func(context.Context, netip.Addr) answer) view {
	var answers []answer
	arrivals, ended := make(chan answer), make(chan struct{})
	defer close(ended)
	ask := func(endpoints []netip.Addr) {
		for _, endpoint := range endpoints {
			answers = append(answers, answer{endpoint: endpoint, problem: noAnswer, pending: true})
			// A probe outlives the survey, so that the next one knows whether the endpoint is silent still.
			go func() {
				found := probe(context.WithoutCancel(ctx), endpoint)
				if found.problem == noAnswer {
					c.noteSilence(endpoint, time.Now())
				}
				select {
				case arrivals <- found:
				case <-ended:
				}
			}()
		}
	}
	ask(slices.Compact(slices.SortedFunc(slices.Values(at), netip.Addr.Compare)))
	// Only the addresses that the caller named have a say in which cluster this is.
	named := len(answers)
	for {
		cluster, problem := majority(answers[:named])
		seen := unlisted(problem)
		decided := problem == "" && settled(answers[:named], cluster)
		if decided {
			ask(unasked(answers, cluster))
		}
		if problem == "" {
			seen = assemble(answers, cluster)
		}
		if !slices.ContainsFunc(answers, isPending) || decided && seen.complete() {
			return seen
		}
		// A member that is wrongly taken for down must not be one that quorum rests on.
		var grace <-chan time.Time
		if decided && seen.quorumAnswered() && c.onlySilentPending(answers) {
			grace = time.After(silenceGrace)
		}
		select {
		case found := <-arrivals:
			answers[slices.IndexFunc(answers, func(a answer) bool { return a.endpoint == found.endpoint })] = found
		case <-grace:
			// One that has given its status meanwhile is back, and gets its full time.
			if c.onlySilentPending(answers) {
				return seen
			}
		case <-ctx.Done():
			if !decided && problem == "" {
				return unlisted("too few etcd members answered in time: " + summary(answers))
			}
			return seen
		}
	}
}

func isPending(a answer) bool { return a.pending }

// settled reports whether no outstanding answer can outvote this cluster.
func settled(answers []answer, cluster uint64) bool {
	others := slices.DeleteFunc(slices.Clone(answers), func(a answer) bool {
		return a.status != nil && a.cluster() == cluster
	})
	return 2*len(others) < len(answers) || !slices.ContainsFunc(others, isPending)
}

// unasked lists the addresses of members that have neither answered nor been tried.
func unasked(answers []answer, cluster uint64) []netip.Addr {
	var more []netip.Addr
	for _, member := range authority(answers, cluster).members {
		address, ok := peerAddress(peerURL(member))
		asked := func(a answer) bool { return a.endpoint == address || (a.id() == member.ID && a.cluster() == cluster) }
		if ok && !slices.ContainsFunc(answers, asked) && !slices.Contains(more, address) {
			more = append(more, address)
		}
	}
	return more
}

// noteSilence takes the zero time for an endpoint that has answered.
func (c *Client) noteSilence(endpoint netip.Addr, when time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silent[endpoint] = when
}

func (c *Client) onlySilentPending(answers []answer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.ContainsFunc(answers, func(a answer) bool {
		return a.pending && time.Since(c.silent[a.endpoint]) > silenceMemory
	})
}
