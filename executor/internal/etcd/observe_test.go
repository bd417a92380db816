package etcd

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"keelson.dev/keelson/internal/facts"
)

// script says how each endpoint answers. Member N is at endpoint N, and those left out drop packets.
type script map[byte]reply

type reply struct {
	after   time.Duration
	cluster uint64
	members []byte
	refused bool
}

func endpoints(numbers ...byte) (addresses []netip.Addr) {
	for _, n := range numbers {
		addresses = append(addresses, netip.AddrFrom4([4]byte{127, 0, 0, n}))
	}
	return addresses
}

func (s script) probe(_ context.Context, endpoint netip.Addr) answer {
	n := endpoint.As4()[3]
	reply, answers := s[n]
	if !answers {
		<-time.After(probeTimeout)
		return answer{endpoint: endpoint, problem: noAnswer}
	}
	<-time.After(reply.after)
	if reply.refused {
		return answer{endpoint: endpoint, problem: "refused"}
	}
	found := answer{
		endpoint: endpoint,
		inQuorum: true,
		status:   &pb.StatusResponse{Header: &pb.ResponseHeader{ClusterId: reply.cluster, MemberId: uint64(n)}},
	}
	for _, id := range reply.members {
		found.members = append(found.members, &pb.Member{
			ID: uint64(id), PeerURLs: []string{facts.PeerURL(endpoints(id)[0])},
		})
	}
	return found
}

// The clock is synctest's, so the waits are exact and take no time.
func TestWhatAnObservationWaitsFor(t *testing.T) {
	three, five := reply{members: []byte{1, 2, 3}}, reply{members: []byte{1, 2, 3, 4, 5}}
	slow := reply{after: time.Second, members: three.members}
	for name, test := range map[string]struct {
		script        script
		at            []byte
		healthy       int
		first, second time.Duration
	}{
		"not for an address that no member has": {script{1: three, 2: three, 3: three}, []byte{1, 2, 3, 9}, 3, 0, 0},
		"for a slow member": {
			script{1: three, 2: three, 3: slow}, []byte{1, 2, 3}, 3, time.Second, time.Second,
		},
		"once for a silent member": {
			script{1: three, 2: three}, []byte{1, 2, 3}, 2, probeTimeout, silenceGrace,
		},
		"once for a named and a discovered one": {
			script{1: five, 2: five, 3: five}, []byte{1, 2, 4}, 3, probeTimeout, silenceGrace,
		},
		"always for one that quorum needs": {
			script{1: three, 2: {refused: true}}, []byte{1, 2, 3}, 1, probeTimeout, probeTimeout,
		},
		"for those that can outvote a stranger": {
			script{1: slow, 2: slow, 3: {cluster: 7, members: []byte{3}}}, []byte{1, 2, 3}, 2, time.Second, time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := New(Config{})
				for i, want := range []time.Duration{test.first, test.second, test.first} {
					if i == 2 {
						<-time.After(silenceMemory + 2*probeTimeout)
					}
					began := time.Now()
					seen := c.survey(t.Context(), endpoints(test.at...), test.script.probe)
					if waited := time.Since(began); waited != want || len(seen.healthyVoters(0)) != test.healthy {
						t.Errorf("observation %d waited %s, want %s and %d healthy in %+v",
							i, waited, want, test.healthy, seen.Etcd)
					}
				}
				<-time.After(probeTimeout) // for the probes that outlive their survey
			})
		})
	}
}

func TestCancelledObservationBelievesNoStranger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), probeTimeout/2)
		defer cancel()
		seen := New(Config{}).survey(ctx, endpoints(1, 2, 3), script{3: {cluster: 7, members: []byte{3}}}.probe)
		if seen.HasQuorum() || seen.Problem == "" {
			t.Errorf("it saw %+v", seen.Etcd)
		}
		<-time.After(probeTimeout)
	})
}

func TestOverlappingProbesLetASlowConnectionFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var back, connected atomic.Bool
		c := New(Config{Dial: func(ctx context.Context, _ netip.Addr) (net.Conn, error) {
			var done <-chan time.Time
			if back.Load() {
				done = time.After(probeTimeout / 2)
			}
			select {
			case <-done:
				connected.Store(true)
				return nil, net.ErrClosed
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}})
		defer c.Close()
		var probes sync.WaitGroup
		defer probes.Wait()
		for began := time.Now(); time.Since(began) < 6*probeTimeout; <-time.After(silenceGrace + 70*time.Millisecond) {
			back.Store(time.Since(began) > 2*probeTimeout)
			probes.Go(func() { c.probe(t.Context(), endpoints(1)[0]) })
		}
		if !connected.Load() {
			t.Error("each connection was dropped before it could be made")
		}
	})
}
