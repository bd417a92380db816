package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

// requested is what the inbox asks of this pass, beyond what is already in the state.
type requested struct {
	// sole is the one request that the pass is for, so that its work and its outcome are that request's own.
	// Without one, the pass does all that is due.
	sole *state.Request
	// own is set when the command that made that request runs the pass.
	own bool
	// singly is set in a loop, which gives each request for work a pass of its own.
	singly bool

	approved, snapshots []string
	retry, destroy      bool
	// restore is a request to restore or recover etcd that is not in the state yet.
	restore *state.Request
	// pending requests stay in the inbox until the pass ends, so that a kill loses none.
	pending []state.Request
	// declined says why requests for work were given up.
	declined []error
}

// scope is the kind of the sole request, or empty. An adoption needs all that a pass does.
func (a *requested) scope() state.RequestKind {
	if a.sole == nil || a.sole.Kind.SteersAdoption() {
		return ""
	}
	return a.sole.Kind
}

// takesCommit reports whether the pass reads the newest commit. A restore takes its hosts from that, and other
// requests must not apply it on the side. No commit may stand in the way of an undo.
func (a *requested) takesCommit() bool {
	return !a.destroy && (a.sole == nil || slices.Contains([]state.RequestKind{
		state.RequestRestore, state.RequestRecoverEtcd, state.RequestAdopt, state.RequestAdoptFinish,
	}, a.sole.Kind))
}

// onlySnapshots reports whether the pass may change nothing.
func (a *requested) onlySnapshots() bool {
	return a.scope() == state.RequestSnapshot || a.sole != nil && len(a.declined) > 0
}

// takeRequests acts on the inbox, oldest first. Taking a request twice does no harm.
func (p *pass) takeRequests(ctx context.Context) error {
	if err := p.dropAbandonedWork(ctx); err != nil {
		return err
	}
	requests, err := p.store.Requests()
	if err != nil {
		// What cannot be read might be a pause.
		return err
	}
	for _, request := range requests {
		stays := false
		switch {
		case request.Kind == state.RequestChallenge:
		case slices.Contains(p.record.Dropped, request.ID):
		case state.Cancels(requests, request.ID):
			p.record.Dropped = append(p.record.Dropped, request.ID)
		case request.AsksForWork():
			stays, err = p.takeWork(ctx, request)
		default:
			stays, err = p.take(request)
		}
		if err == nil && !stays {
			err = p.store.Withdraw(request.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeWork reports whether the request stays in the inbox.
func (p *pass) takeWork(ctx context.Context, request state.Request) (stays bool, err error) {
	if p.asked.sole != nil && p.asked.sole.ID != request.ID {
		p.hinted.Store(true)
		return true, nil
	}
	standing := p.writer.Snapshot().Cluster.RotationRequest
	if taken := standing != nil && standing.ID == request.ID; request.Destructive() && !taken {
		if dropped, err := p.dropIfAbandoned(ctx, request); dropped || err != nil {
			return !dropped, err
		}
	}
	if p.asked.singly {
		p.asked.sole = &request
		p.hinted.Store(true)
	}
	p.record.Requests = append(p.record.Requests, request.ID)
	if reason := cmp.Or(decline(request, p.writer.Snapshot()), p.checkSnapshotName(ctx, request)); reason != nil {
		p.asked.declined = append(p.asked.declined, fmt.Errorf("%s: %w", request.Kind, reason))
		return false, nil
	}
	return p.take(request)
}

var errPaused = errors.New("the cluster is paused; run `keelson resume` first")

func decline(request state.Request, current *state.State) error {
	cluster := current.Cluster
	switch misfit := request.AgainstAdoption(current); {
	case !request.AsksForWork():
		return nil
	case request.ClusterID != cluster.ID:
		return errors.New("it was meant for an earlier cluster")
	case misfit != nil:
		return misfit
	case request.Kind == state.RequestDestroy && !cluster.Phase.Exists():
		return nil
	case cluster.Paused != nil && request.Kind != state.RequestSnapshot:
		return errPaused
	case request.Kind == state.RequestDestroy, request.Kind == state.RequestRestore && !cluster.Phase.Exists():
		return nil
	case cluster.Phase == state.Returned:
		return errors.New("the cluster has been given back to its old installer; `keelson adopt` begins anew")
	case cluster.Phase != state.Running:
		return errors.New("there is no running cluster")
	case request.Kind != state.RequestReboot && request.Kind != state.RequestRotate && !request.Kind.SteersAdoption():
	case current.Recovered():
		return errRecovered
	case cluster.Restore != nil:
		return errors.New("a restore is unfinished; `keelson status` shows it")
	}
	// A request for the same keys, as after a kill, takes the place of the one that stands.
	if standing := cluster.RotationRequest; standing != nil && len(request.Keys) > 0 {
		if slices.ContainsFunc(standing.Keys, func(key state.KeyKind) bool {
			return !slices.Contains(request.Keys, key)
		}) {
			return fmt.Errorf("the request to %s is unfinished; let `keelson reconcile --once` finish it, "+
				"or run `keelson cancel %s`", standing, standing.ID)
		}
	}
	for _, name := range request.Hosts {
		if !current.Hosts[name].Claimed {
			return fmt.Errorf("%s is not a host of the cluster", name)
		}
	}
	return nil
}

// take reports whether the request stays in the inbox until the pass ends.
func (p *pass) take(request state.Request) (stays bool, err error) {
	current := p.writer.Snapshot()
	if request.Kind != state.RequestApprove {
		p.record.Asked = append(p.record.Asked, request)
	}
	switch request.Kind {
	case state.RequestApprove:
		p.asked.approved, stays = append(p.asked.approved, request.Plan), true
	case state.RequestSnapshot:
		p.asked.snapshots, stays = append(p.asked.snapshots, request.Snapshot), true
	case state.RequestRestore, state.RequestRecoverEtcd:
		p.asked.restore, stays = &request, true
		p.asked.approved = append(p.asked.approved, strings.Fields(request.Plan)...)
	case state.RequestDestroy:
		p.asked.destroy = true
	case state.RequestCancel:
		return false, p.cancel(request.Subject, current)
	case state.RequestRetry, state.RequestPause, state.RequestResume, state.RequestForget, state.RequestReboot,
		state.RequestRotate, state.RequestAdopt, state.RequestAdoptUndo, state.RequestAdoptFinish:
	default:
		err = fmt.Errorf("the request %s asks for %q, which this release does not know; "+
			"use the Keelson that wrote it, or run `keelson cancel %[1]s`", request.ID, request.Kind)
	}
	if err != nil {
		return true, err
	}
	if stays {
		p.asked.pending = append(p.asked.pending, request)
	}
	p.asked.retry = p.asked.retry || request.Kind == state.RequestRetry || request.AsksForWork()
	if change := request.Effect(current); !change.IsZero() {
		err = p.writer.Update("request: "+request.String(), func(*state.State) state.Change { return change })
	}
	// The record comes first, so that no kill leaves keys rotating for a request that nobody can see.
	if err == nil && request.Kind == state.RequestRotate {
		err = p.editKeys(current, func(keys *pki.Keys) (*pki.Keys, error) { return rotated(keys, request) })
	}
	return stays, err
}

// editKeys stores the cluster's keys again, if edit gives others.
func (p *pass) editKeys(current *state.State, edit func(*pki.Keys) (*pki.Keys, error)) error {
	keys, err := p.Reconciler.keys(current)
	if err != nil {
		return err
	}
	edited, err := edit(keys)
	if err != nil || edited == keys {
		return err
	}
	return p.writer.PutSecret(pki.SecretName(edited.ClusterID), edited.Encode())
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
	done := []state.RequestKind{state.RequestSnapshot, state.RequestRestore, state.RequestRecoverEtcd}
	// An approval waits for a pass that can put it before the guards.
	if p.target != nil && p.decision.Last != nil && !p.asked.onlySnapshots() && p.awaited == "" &&
		p.writer.Snapshot().Cluster.Paused == nil {
		done = append(done, state.RequestApprove)
	}
	return p.withdraw(done...)
}
