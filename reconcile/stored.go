package reconcile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"keelson.dev/keelson/internal/bundle"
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

func (r *Reconciler) storedKeys(clusterID string) (*pki.Keys, error) {
	data, err := r.store.Secret(pki.SecretName(clusterID))
	if err != nil {
		return nil, err
	}
	keys, err := pki.Parse(data)
	if err != nil {
		return nil, err
	}
	return keys, keys.Check()
}

// keys returns the cluster's keys, or when there is no cluster, fresh ones that are not stored.
func (r *Reconciler) keys(current *state.State) (*pki.Keys, error) {
	if !current.Cluster.Phase.Exists() {
		return pki.New(randomID(), time.Now())
	}
	keys, err := r.storedKeys(current.Cluster.ID)
	if err == nil && (keys.ClusterID != current.Cluster.ID || keys.Generation < current.Cluster.KeyGeneration) {
		err = errors.New("they are older than the state")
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
