package reconcile

import (
	"context"
	"errors"
	"os"
	"time"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// newEpoch describes this copy of the state to whoever finds its epoch on a host. The fence gives it its serial.
func (r *Reconciler) newEpoch(current *state.State) state.Epoch {
	machine, err := os.Hostname()
	if err != nil {
		machine = "an unnamed machine"
	}
	epoch := state.Epoch{
		Nonce: randomID()[:10], Time: time.Now().UTC().Truncate(time.Second), State: r.store.String(), Machine: machine,
	}
	if current.Accepted != nil {
		epoch.Commit, epoch.CommitTime = current.Accepted.Commit, current.Accepted.Time
	}
	return epoch
}

// openEpoch comes before a plan's first step, and shuts out every other copy of the state. It lists the hosts that have
// the epoch.
func (p *pass) openEpoch(ctx context.Context) ([]spec.Host, error) {
	if err := p.issueEpoch(false); err != nil {
		return nil, err
	}
	return p.spreadEpoch(ctx)
}

// sealEpoch ends a pass that has changed the state, with steps or without. A copy from the middle of
// the pass, or from before a pause, would otherwise have the hosts' epoch and pass for current.
func (p *pass) sealEpoch(ctx context.Context) error {
	current := p.writer.Snapshot()
	if !p.admitted() || !current.Cluster.Phase.Exists() || len(fence.Witnesses(current, p.fleet.Machines())) == 0 {
		return nil
	}
	if !current.Fence.Sealed {
		p.enter(state.StageRecord)
		if err := p.issueEpoch(true); err != nil {
			return err
		}
	}
	_, err := p.spreadEpoch(ctx)
	return err
}

// issueEpoch writes to the journal before any host hears of it, so that a kill never leaves a host ahead.
func (p *pass) issueEpoch(sealed bool) error {
	return p.writer.Update("epoch", func(current *state.State) state.Change {
		next := current.Fence.Next(p.newEpoch(current))
		next.Sealed = sealed
		return state.Change{Fence: &next}
	})
}

// spreadEpoch writes nothing where the witnesses have the epoch already.
func (p *pass) spreadEpoch(ctx context.Context) (witnesses []spec.Host, err error) {
	current := p.writer.Snapshot()
	reached, err := p.fleet.StoreEpoch(ctx, current, fence.Witnesses(current, p.fleet.Machines()))
	if _, overtaken := errors.AsType[*executor.OvertakenError](err); overtaken {
		return nil, err
	}
	if err != nil && len(reached) == 0 && ctx.Err() == nil {
		p.warn("no host has taken the new epoch, so an older copy of the state would not be refused yet: %v", err)
	}
	for _, name := range reached {
		witnesses = append(witnesses, current.Hosts[name].Entry)
	}
	if change := current.Reach(reached); !change.IsZero() {
		return witnesses, p.writer.Update("epoch stored", func(*state.State) state.Change { return change })
	}
	return witnesses, nil
}

// catchUpEpoch is for those who look at the hosts without the lock. A pass may have given them a newer epoch meanwhile.
func (r *Reconciler) catchUpEpoch(current *state.State) error {
	if !current.Cluster.Phase.Exists() {
		return nil
	}
	fresh, err := r.readState()
	// A cluster whose adoption is only planned is not in the store.
	if err == nil && fresh.Cluster.ID == current.Cluster.ID {
		current.Fence.Epoch, current.Fence.Earlier = fresh.Fence.Epoch, fresh.Fence.Earlier
	}
	return err
}

// fenceCheckTimeout is all that hosts which are down can hold up a command such as pause.
const fenceCheckTimeout = 5 * time.Second

// CheckFence asks the etcd and control-plane hosts whether they have heard from a newer copy of the state.
// It fails if none can be asked.
func (r *Reconciler) CheckFence(ctx context.Context) (refusals []state.Refusal, err error) {
	current, err := r.readState()
	if err != nil || !current.Cluster.Phase.Exists() {
		return nil, err
	}
	fleet, err := r.executor()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, fenceCheckTimeout)
	defer cancel()
	machines := fleet.ProbeWitnesses(ctx, current)
	if len(fence.Witnesses(current, machines)) == 0 {
		return nil, errors.New("no etcd or control-plane host answers")
	}
	if err := r.catchUpEpoch(current); err != nil {
		return nil, err
	}
	return fence.Check(current, &spec.Cluster{}, machines), nil
}
