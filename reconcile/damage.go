package reconcile

import (
	"errors"
	"fmt"
	"io/fs"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

// secretReader gives a secret by its name, from a store or from a backup.
type secretReader func(name string) ([]byte, error)

// CheckState reads the state, and fails if it or its secrets are damaged. Where only the secrets are, it also returns
// the state. Of secrets that no identity opens, it sees only that they are there.
func (r *Reconciler) CheckState() (*state.State, error) {
	current, err := r.store.Read()
	for err == nil {
		failure := r.checkSecrets(current)
		if failure == nil {
			return current, nil
		}
		// A pass that accepts a commit deletes the copy of the one before, which only looks like damage.
		checked := current.Sequence
		if current, err = r.store.Read(); err == nil && current.Sequence == checked {
			return current, failure
		}
	}
	return nil, err
}

// checkSecrets looks at the secrets that the state depends on, also those that the work at hand does not need:
// a loss must show while there is still a backup from before it.
func (r *Reconciler) checkSecrets(current *state.State) error {
	return checkSecrets(current, r.store.Secret)
}

func checkSecrets(current *state.State, read secretReader) error {
	if !current.Cluster.Phase.Exists() {
		return nil
	}
	for _, secret := range []struct {
		what, name string
		check      func(*state.State, []byte) error
	}{
		{"the cluster's keys", pki.SecretName(current.Cluster.ID), checkKeys},
		{"the copy of the accepted commit", bundle.SecretName(current.Accepted.Digest), checkCommitCopy},
	} {
		data, err := read(secret.name)
		if err == nil {
			err = secret.check(current, data)
		}
		if err == nil || errors.Is(err, state.ErrNoKey) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		// `state show` is refused too, and a recovery from the hosts needs the commit.
		return lostError(secret.what, fmt.Errorf("secrets/%s, of the cluster %s at commit %.12s: %w",
			secret.name, current.Accepted.Spec.Name, current.Accepted.Commit, err))
	}
	return nil
}

func checkKeys(current *state.State, data []byte) error {
	_, err := keysOf(current, data)
	return err
}

func checkCommitCopy(current *state.State, data []byte) error {
	stored, err := bundle.Decode(data)
	if err != nil {
		return err
	}
	if stored.Digest != current.Accepted.Digest {
		return errors.New("it is that of another commit")
	}
	for _, name := range stored.Spec.Files() {
		if _, held := stored.Files[name]; !held {
			return fmt.Errorf("it lacks the file %s", name)
		}
	}
	// An add-on with no objects would have all of its objects pruned.
	loaded := map[string]bool{}
	for _, object := range stored.Objects {
		loaded[object.Addon] = true
	}
	for _, addon := range stored.Spec.Addons {
		_, isChart := stored.Chart(addon.Name)
		if !loaded[addon.Name] && !isChart && stored.WhyUnseen(addon.Name) == "" {
			return fmt.Errorf("it lacks the add-on %s", addon.Name)
		}
	}
	return stored.Spec.CheckStored()
}
