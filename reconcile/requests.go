package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

// requested is what the inbox asks of this pass, beyond what is already in the state.
type requested struct {
	approved, snapshots []string
	retry, destroy      bool
	restore             string
	// onlySnapshots is set for a pass that a command runs just to save a snapshot.
	onlySnapshots bool
	// pending requests stay in the inbox until the pass ends, so that a kill loses none.
	pending []state.Request
	// declined says why requests for work were given up.
	declined []error
}

func asksForWork(kind state.RequestKind) bool {
	return slices.Contains([]state.RequestKind{state.RequestDestroy, state.RequestReboot, state.RequestRotate, state.RequestSnapshot, state.RequestRestore}, kind)
}

// takeRequests acts on the inbox, oldest first. Taking a request twice does no harm.
func (p *pass) takeRequests() error {
	requests, err := p.store.Requests()
	if err != nil {
		// What cannot be read might be a pause.
		return err
	}
	for _, request := range requests {
		if asksForWork(request.Kind) {
			p.record.Requests = append(p.record.Requests, request.ID)
		}
		current := p.writer.Snapshot()
		if reason := decline(request, current); reason != nil {
			p.asked.declined = append(p.asked.declined, fmt.Errorf("%s: %w", request.Kind, reason))
		} else if err := p.take(request, current); err != nil {
			return err
		}
		if !slices.ContainsFunc(p.asked.pending, func(pending state.Request) bool { return pending.ID == request.ID }) {
			if err := p.store.Withdraw(request.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

var errPaused = errors.New("the cluster is paused; run `keelson resume` first")

func decline(request state.Request, current *state.State) error {
	cluster := current.Cluster
	switch {
	case !asksForWork(request.Kind):
		return nil
	case request.ClusterID != cluster.ID:
		return errors.New("it was meant for an earlier cluster")
	case request.Kind == state.RequestDestroy && !cluster.Phase.Exists():
		return nil
	case cluster.Paused != nil && request.Kind != state.RequestSnapshot:
		return errPaused
	case request.Kind == state.RequestDestroy, request.Kind == state.RequestRestore && !cluster.Phase.Exists():
		return nil
	case cluster.Phase != state.Running:
		return errors.New("there is no running cluster")
	}
	for _, name := range request.Hosts {
		if !current.Hosts[name].Claimed {
			return fmt.Errorf("%s is not a host of the cluster", name)
		}
	}
	return nil
}

func (p *pass) take(request state.Request, current *state.State) error {
	cluster, change := current.Cluster, state.Change{}
	switch request.Kind {
	case state.RequestApprove:
		p.asked.approved, p.asked.pending = append(p.asked.approved, request.Plan), append(p.asked.pending, request)
	case state.RequestSnapshot:
		p.asked.snapshots, p.asked.pending = append(p.asked.snapshots, request.Snapshot), append(p.asked.pending, request)
	case state.RequestRestore:
		p.asked.restore, p.asked.pending = request.Snapshot, append(p.asked.pending, request)
		p.asked.approved = append(p.asked.approved, strings.Fields(request.Plan)...)
	case state.RequestRetry:
	case state.RequestPause:
		cluster.Paused, change.Cluster = &state.Pause{Since: request.Time, Reason: request.Reason}, &cluster
	case state.RequestResume:
		cluster.Paused, change.Cluster = nil, &cluster
	case state.RequestForget:
		cluster.Owed = slices.DeleteFunc(slices.Clone(cluster.Owed), func(debt state.Debt) bool { return slices.Contains(request.Hosts, debt.Host.Name) })
		change.Cluster = &cluster
	case state.RequestDestroy:
		if p.asked.destroy = true; cluster.Phase.Exists() {
			cluster.Phase, cluster.Restore, change.Cluster = state.Destroying, nil, &cluster
		}
	case state.RequestReboot:
		change.Hosts = map[string]*state.Host{}
		for _, name := range request.Hosts {
			record := current.Hosts[name]
			record.Reboot, change.Hosts[name] = true, &record
		}
	case state.RequestRotate:
		if err := p.startRotation(request, current); err != nil {
			return err
		}
	default:
		return fmt.Errorf("the request %s asks for %q, which this release does not know; use the Keelson that wrote it, or delete it from the state's inbox", request.ID, request.Kind)
	}
	p.asked.retry = p.asked.retry || request.Kind == state.RequestRetry || asksForWork(request.Kind)
	if change.IsZero() {
		return nil
	}
	return p.writer.Update("request: "+strings.TrimSpace(string(request.Kind)+" "+strings.Join(request.Hosts, " ")), func(*state.State) state.Change { return change })
}

func (p *pass) startRotation(request state.Request, current *state.State) error {
	keys, err := p.Reconciler.keys(current)
	if err != nil || keys.Request == request.ID {
		return err
	}
	var purposes []pki.Purpose
	for _, kind := range request.Keys {
		purposes = append(purposes, map[state.KeyKind][]pki.Purpose{
			state.KeyCA: pki.Authorities(), state.KeyServiceAccount: {pki.ServiceAccount}, state.KeyEncryption: {pki.Encryption},
		}[kind]...)
	}
	if keys, err = keys.Rotate(request.ID, purposes, time.Now()); err != nil {
		return err
	}
	return p.writer.PutSecret(pki.SecretName(keys.ClusterID), keys.Encode())
}

func (p *pass) withdraw(kinds ...state.RequestKind) error {
	var failures []error
	for _, request := range p.asked.pending {
		if slices.Contains(kinds, request.Kind) {
			failures = append(failures, p.store.Withdraw(request.ID))
		}
	}
	return errors.Join(failures...)
}

// closeRequests withdraws the requests that this pass has acted on, or given up.
func (p *pass) closeRequests() error {
	if p.record.Outcome == state.Interrupted {
		return nil
	}
	// An approval waits for a pass that can put it before the guards.
	if p.target == nil || p.last == nil || p.asked.onlySnapshots || p.writer.Snapshot().Cluster.Paused != nil {
		return p.withdraw(state.RequestSnapshot, state.RequestRestore)
	}
	return p.withdraw(state.RequestSnapshot, state.RequestRestore, state.RequestApprove)
}
