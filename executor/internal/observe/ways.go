package observe

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	// ringSize is how many hosts take part in a trial at once.
	ringSize = 32
	// wayTries is how often a packet may be lost before a way counts as blocked.
	wayTries = 4
	// ringLimit ends a trial on a host that hangs.
	ringLimit = time.Minute
)

// WayFault is a host that pods' packets do not reach by some way.
type WayFault struct {
	Host, Problem string
	// Unable is set when the host could not even be set up for the way.
	Unable bool
}

func (f WayFault) Error() string { return f.Host + ": " + f.Problem }

// TryWay has each host send to the next, in rings that share their first host: the cost is linear, and no part of
// the network is left untried against the rest. The error is for a trial that could not be made.
func (f *Fleet) TryWay(
	ctx context.Context, network spec.Network, way state.Way, peers []op.Peer,
) (faults []WayFault, err error) {
	if len(peers) < 2 {
		return nil, nil
	}
	for others := range slices.Chunk(peers[1:], ringSize-1) {
		r := ring{trial: machine.WayTrial{Way: way, VNI: component.VNI(rand.Text()), Network: network}}
		r.peers = slices.Concat(peers[:1], others)
		err = errors.Join(err, wait.Within(ctx, ringLimit, func(ctx context.Context) error { return r.try(ctx, f) }))
		faults = append(faults, r.faults...)
	}
	return faults, err
}

type ring struct {
	trial  machine.WayTrial
	peers  []op.Peer
	ends   []*machine.WayEnd
	faults []WayFault
}

func (r *ring) next(i int) int     { return (i + 1) % len(r.peers) }
func (r *ring) previous(i int) int { return (i + len(r.peers) - 1) % len(r.peers) }

// each works on all hosts at once.
func (r *ring) each(do func(i int) error) error {
	failures := make([]error, len(r.peers))
	var group sync.WaitGroup
	for i, peer := range r.peers {
		group.Go(func() {
			if err := do(i); err != nil {
				failures[i] = fmt.Errorf("%s: cannot try %s: %w", peer.Entry.Name, r.trial.Way, err)
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

func (r *ring) try(ctx context.Context, f *Fleet) error {
	r.ends = make([]*machine.WayEnd, len(r.peers))
	defer r.close()
	err := r.each(func(i int) (err error) {
		neighbours := []op.Peer{r.peers[r.previous(i)], r.peers[r.next(i)]}
		r.ends[i], err = f.MachineAt(r.peers[i].Entry).OpenWay(ctx, r.trial, r.peers[i], neighbours)
		return err
	})
	if err != nil {
		return err
	}
	for i, end := range r.ends {
		if end.Unable != "" {
			problem := fmt.Sprintf("it cannot be set up for %s (%s)", r.trial.Way, end.Unable)
			r.faults = append(r.faults, WayFault{r.peers[i].Entry.Name, problem, true})
		}
	}
	if len(r.faults) > 0 {
		return nil
	}
	return r.exchange()
}

// exchange calls round the ring. An end takes one question at a time, so calls and answers take turns.
func (r *ring) exchange() error {
	reached := make([]bool, len(r.peers))
	for try := 0; try < wayTries && slices.Contains(reached, false); try++ {
		err := r.each(func(i int) (err error) {
			if to := r.next(i); !reached[to] {
				reached[to], err = r.ends[i].Call(r.ends[to])
			}
			return err
		})
		if err == nil && r.trial.Way != state.Direct {
			err = r.each(func(i int) (err error) {
				if !reached[i] {
					reached[i], err = r.ends[i].Heard(r.ends[r.previous(i)])
				}
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	for i, peer := range r.peers {
		packets := "packets"
		if r.ends[r.previous(i)].OnlyIPv4 {
			packets = "IPv6 packets"
		}
		if !reached[i] {
			r.faults = append(r.faults, WayFault{Host: peer.Entry.Name, Problem: fmt.Sprintf(
				"pods' %s from %s do not reach it by %s", packets, r.peers[r.previous(i)].Entry.Name, r.trial.Way)})
		}
	}
	return nil
}

func (r *ring) close() {
	_ = r.each(func(i int) error { // Nothing here fails.
		if r.ends[i] != nil {
			r.ends[i].Close()
		}
		return nil
	})
}
