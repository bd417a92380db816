package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// lostError means that a part of the state is gone, so that no host may be touched.
func lostError(what string, cause error) error {
	// These say that nothing is gone, or name their own remedy.
	for _, kind := range []error{versioned.ErrNewer, state.ErrNoKey, state.ErrUnreachable, state.ErrDamaged} {
		if errors.Is(cause, kind) {
			return fmt.Errorf("%s cannot be read: %w", what, cause)
		}
	}
	return fmt.Errorf("%w: %s cannot be read: %w; run `keelson state recover` to restore a backup or rebuild it from "+
		"the hosts", state.ErrDamaged, what, cause)
}

// accepted returns the accepted commit as it was stored, or nil if there is none.
func (r *Reconciler) accepted(current *state.State) (*bundle.Bundle, error) {
	if current.Accepted == nil {
		return nil, nil
	}
	data, err := r.store.Secret(bundle.SecretName(current.Accepted.Digest))
	var stored *bundle.Bundle
	if err == nil {
		stored, err = bundle.Decode(data)
	}
	if err != nil {
		return nil, lostError("the copy of the accepted commit", err)
	}
	stored.Commit, stored.Time = current.Accepted.Commit, current.Accepted.Time
	// Format 1 stored that release's defaults as if the file gave them. The commit itself tells them apart.
	if head := r.cache.bundle; head != nil && current.Accepted.Render == 0 && head.FirstDigest() == stored.Digest {
		stored.Given = head.Given
		stored.Spec = head.Spec
	}
	return stored, nil
}

func parseKeys(data []byte) (*pki.Keys, error) {
	keys, err := pki.Parse(data)
	if err != nil {
		return nil, err
	}
	return keys, keys.Check()
}

// keysOf parses keys that must be those of the state's cluster.
func keysOf(current *state.State, data []byte) (*pki.Keys, error) {
	keys, err := parseKeys(data)
	switch {
	case err != nil:
		return nil, err
	case keys.ClusterID != current.Cluster.ID:
		return nil, errors.New("they are another cluster's")
	case keys.Generation < current.Cluster.KeyGeneration:
		return nil, errors.New("they are older than the state")
	}
	return keys, nil
}

// keys returns the cluster's keys, or when there is no cluster, fresh ones that are not stored.
func (r *Reconciler) keys(current *state.State) (*pki.Keys, error) {
	if !current.Cluster.Phase.Exists() {
		return pki.New(randomID(), time.Now())
	}
	data, err := r.store.Secret(pki.SecretName(current.Cluster.ID))
	var keys *pki.Keys
	if err == nil {
		keys, err = keysOf(current, data)
	}
	if err != nil {
		return nil, lostError("the cluster's keys", err)
	}
	return keys, nil
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

func emptyState() *state.State {
	return &state.State{FormatVersion: state.FormatVersion, Hosts: map[string]state.Host{}}
}

// readState gives an empty state where there is none.
func (r *Reconciler) readState() (*state.State, error) {
	current, err := r.store.Read()
	if errors.Is(err, state.ErrNoState) {
		return emptyState(), nil
	}
	return current, err
}

var errNoCluster = errors.New("the state has no cluster; `keelson reconcile` creates one")

// running reads the state of a cluster that exists, with its keys.
func (r *Reconciler) running() (*state.State, *pki.Keys, error) {
	current, err := r.store.Read()
	if err != nil {
		return nil, nil, err
	}
	if !current.Cluster.Phase.Exists() {
		return nil, nil, errNoCluster
	}
	keys, err := r.keys(current)
	return current, keys, err
}

// look observes the cluster by its accepted commit.
func (r *Reconciler) look(ctx context.Context, current *state.State) (*executor.Executor, facts.Observation, error) {
	in := diff.Input{Target: &bundle.Bundle{Spec: current.Accepted.Spec}, State: current}
	fleet, err := r.observe(ctx, &in)
	return fleet, in.Seen, err
}
