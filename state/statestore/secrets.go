package statestore

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
)

var secretName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

func checkSecretName(name string) error {
	if !secretName.MatchString(name) {
		return fmt.Errorf(
			"%q cannot name a secret: use letters and digits, with dots, dashes or underscores after the first", name)
	}
	return nil
}

// Secret returns a secret. A missing one is an error that matches fs.ErrNotExist.
func (s *Store) Secret(name string) ([]byte, error) {
	if err := checkSecretName(name); err != nil {
		return nil, err
	}
	if err := s.backend.refresh(); err != nil {
		return nil, err
	}
	return s.secret(name)
}

func (s *Store) secret(name string) ([]byte, error) {
	file := path.Join(secretsDir, name)
	data, err := s.backend.read(file)
	if err != nil {
		return nil, err
	}
	return s.unseal(file, data)
}

func (s *Store) secrets() (map[string][]byte, error) {
	if err := s.backend.refresh(); err != nil {
		return nil, err
	}
	names, err := s.backend.list(secretsDir)
	if err != nil {
		return nil, err
	}
	secrets := make(map[string][]byte, len(names))
	for _, name := range names {
		if !secretName.MatchString(name) {
			continue
		}
		data, err := s.secret(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		secrets[name] = data
	}
	return secrets, nil
}

// PutSecret stores a secret, readable by its owner alone and encrypted if the
// state is, and returns when it is on disk. The name is a plain file name.
func (w *Writer) PutSecret(name string, data []byte) error {
	if err := checkSecretName(name); err != nil {
		return err
	}
	return w.whileUsable(func() error {
		ring, made, err := w.store.keyringToWrite()
		if err != nil {
			return err
		}
		sealed, err := ring.seal(data)
		if err == nil {
			err = w.create()
		}
		if err != nil {
			return err
		}
		// An older state may be in its checkout on purpose, and must not lose its later secrets there.
		if earlier, _ := w.store.backend.list(secretsDir); len(earlier) == 0 {
			made = append(made, w.store.ignoreEdits(ring)...)
		}
		return w.lease.apply(append(made, edit{path.Join(secretsDir, name), sealed})...)
	})
}

// DeleteSecret removes a secret, if it is there.
func (w *Writer) DeleteSecret(name string) error {
	if err := checkSecretName(name); err != nil {
		return err
	}
	return w.whileUsable(func() error { return w.lease.apply(edit{name: path.Join(secretsDir, name)}) })
}
