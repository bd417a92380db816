package statestore

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"filippo.io/age"

	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// keyring returns nil when no secret has been encrypted.
func (s *Store) keyring() (*keyring, error) {
	data, err := s.backend.read(keyringFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return openKeyring(s.backend.locate(keyringFile), data, s.identities)
}

// keyringToWrite makes the keyring that a branch still lacks, and gives the edit that stores it.
func (s *Store) keyringToWrite() (ring *keyring, made []edit, err error) {
	if ring, err = s.keyring(); ring != nil || err != nil || s.Branch() == "" {
		return ring, nil, err
	}
	if ring, err = newKeyring(s.identities, s.recipients); err != nil {
		return nil, nil, err
	}
	return ring, []edit{ring.edit()}, nil
}

// keyringToReplace does without a keyring that cannot be opened, as a recovery must outlive a lost key.
func (s *Store) keyringToReplace() (*keyring, error) {
	ring, _, err := s.keyringToWrite()
	if ring == nil && err == nil {
		// A directory that has lost its keyring is still one that its owner wants encrypted.
		if _, failed := s.secrets(); errors.Is(failed, state.ErrDamaged) {
			err = failed
		}
	}
	if errors.Is(err, state.ErrNoKey) || errors.Is(err, state.ErrDamaged) {
		return newKeyring(s.identities, s.recipients)
	}
	if ring != nil {
		_, err = ring.admit(s.recipients)
	}
	return ring, err
}

// CheckKey fails with ErrNoKey when the secrets are encrypted, or would have
// to be, and none of the identities will do.
func (s *Store) CheckKey() error { return s.checkKey(false) }

func (s *Store) checkKey(recovering bool) error {
	if err := s.backend.refresh(); err != nil {
		return err
	}
	if s.Branch() != "" && len(s.identities) == 0 {
		return errNoIdentity
	}
	_, err := s.keyring()
	switch unopened := errors.Is(err, state.ErrNoKey) || errors.Is(err, state.ErrDamaged); {
	case unopened && recovering && len(s.identities) > 0:
		return nil
	case unopened && recovering:
		return errNoIdentity
	case unopened, errors.Is(err, versioned.ErrNewer):
		return err
	}
	// A directory that cannot be read at all is better explained by the attempt to write to it.
	return nil
}

// unseal goes by the content, because an Encrypt that was killed leaves some secrets plain.
func (s *Store) unseal(file string, data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte(ageIntro)) {
		return data, nil
	}
	ring, err := s.keyring()
	if err != nil {
		return nil, err
	}
	if ring == nil {
		return nil, damaged(s.backend.locate(keyringFile), fmt.Errorf("it is missing, but %s is encrypted", file))
	}
	plain, err := decrypt(bytes.NewReader(data), ring.key)
	if err != nil {
		return nil, damaged(s.backend.locate(file), err)
	}
	return plain, nil
}

// admitReaders writes only when a recipient is new. The caller holds w.writing.
func (w *Writer) admitReaders() error {
	if len(w.store.recipients) == 0 {
		return nil
	}
	ring, err := w.store.keyring()
	if ring == nil {
		return err
	}
	if added, err := ring.admit(w.store.recipients); !added {
		return err
	}
	return w.lease.apply(ring.edit())
}

// Encrypt encrypts the secrets, now and from now on, with a new key that only
// the store's identities and recipients can open. It returns their names. A kill
// leaves every secret readable; run it again to finish.
func (w *Writer) Encrypt() (readers []string, err error) {
	ring, err := newKeyring(w.store.identities, w.store.recipients)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(ring.readers)), w.whileUsable(func() error {
		old, err := w.store.keyring()
		if err != nil {
			return err
		}
		secrets, err := w.store.secrets()
		if err != nil {
			return err
		}
		// Each secret opens with both keys at the moment when the keyring changes.
		var before []edit
		if old != nil {
			if before, err = ring.sealAll(secrets, old.key.Recipient()); err != nil {
				return err
			}
		}
		after, err := ring.sealAll(secrets)
		if err == nil {
			err = w.create()
		}
		if err != nil {
			return err
		}
		if _, err := w.store.backend.read(ignoreFile); err == nil {
			after = append(after, edit{name: ignoreFile})
		}
		return w.lease.apply(slices.Concat(before, []edit{ring.edit()}, after)...)
	})
}

// ReaderNames lists those who can read the secrets, and none for a plain state.
func (s *Store) ReaderNames() ([]string, error) {
	ring, err := s.keyring()
	if ring == nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(ring.readers)), nil
}

// EncryptByDefault is Encrypt for a plain directory in which a cluster is about to be created.
// Without an identity it does nothing, and what is encrypted keeps its readers.
func (w *Writer) EncryptByDefault() error {
	if len(w.store.identities) == 0 || w.store.Branch() != "" {
		return nil
	}
	if ring, err := w.store.keyring(); ring != nil || err != nil {
		return err
	}
	_, err := w.Encrypt()
	return err
}

func (k *keyring) sealAll(secrets map[string][]byte, also ...age.Recipient) (edits []edit, err error) {
	for name, secret := range secrets {
		sealed, err := k.seal(secret, also...)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit{path.Join(secretsDir, name), sealed})
	}
	return edits, nil
}
