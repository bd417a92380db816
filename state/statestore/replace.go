package statestore

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"keelson.dev/keelson/state"
)

// Replace installs a recovered state with its secrets, whatever stood there.
// The old state, secrets and history are set aside, and the inbox stays. A kill
// leaves either all of the old or all of the new. What was encrypted stays so:
// for the same readers if one of the store's identities is among them, and
// otherwise for those identities.
func (w *Writer) Replace(next *state.State, secrets map[string][]byte) error {
	return w.replace(next, secrets, w.store.keyringToReplace)
}

// Restore is Replace with a backup, whose history it also installs.
func (w *Writer) Restore(backup *Backup) error {
	if err := w.Replace(backup.State, backup.Secrets); err != nil || backup.History == nil {
		return err
	}
	var unread error
	err := w.record(func(yield func(state.Pass) bool) {
		for pass, err := range backup.History {
			if err != nil {
				unread = fmt.Errorf("the state is restored, but its history lacks a pass that cannot be read: %w", err)
			} else if !yield(pass) {
				return
			}
		}
	})
	return errors.Join(err, unread)
}

func (w *Writer) replace(next *state.State, secrets map[string][]byte, choose func() (*keyring, error)) error {
	if next == nil {
		return errors.New("there is no state to install")
	}
	data, err := encodeState(next.Clone())
	if err != nil {
		return err
	}
	if _, err := decodeState("the recovered state", data); err != nil {
		return err
	}
	for name := range secrets {
		if err := checkSecretName(name); err != nil {
			return err
		}
	}
	return w.install(func() (map[string][]byte, error) {
		ring, err := choose()
		if err != nil {
			return nil, err
		}
		files := map[string][]byte{stateFile: data}
		if ring != nil {
			files[keyringFile] = ring.edit().data
		}
		for _, ignore := range w.store.ignoreEdits(ring) {
			files[ignore.name] = ignore.data
		}
		for name, secret := range secrets {
			if files[path.Join(secretsDir, name)], err = ring.seal(secret); err != nil {
				return nil, err
			}
		}
		return files, nil
	})
}

// install puts files in the place of all but the inbox, and loads them.
func (w *Writer) install(prepare func() (map[string][]byte, error)) error {
	return w.exclusively(func() error {
		if err := w.lease.renew(); err != nil {
			return err
		}
		files, err := prepare()
		if err == nil {
			err = w.lease.replace(files)
		}
		// Even a failure may have come after the point of no return.
		return cmp.Or(err, w.reload())
	})
}
