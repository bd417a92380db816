package statestore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"keelson.dev/keelson/state"
)

// forwarding takes the place of the state in the state file of a store that it has left.
type forwarding struct {
	MovedTo string `json:"movedTo"`
}

// Move takes the state with its secrets, history and requests to another store,
// which must hold no other cluster. What stood here is set aside, and from then
// on this store fails with ErrMoved. Secrets that were encrypted stay so, for the
// same readers. A move that was cut short can be run again.
func (s *Store) Move(to *Store) error {
	if s.String() == to.String() {
		return fmt.Errorf("the state is in %s already", s)
	}
	// Before the lock, which would leave its traces in a mistyped place.
	if _, err := s.Read(); err != nil {
		return err
	}
	source, err := s.Lock(LockOptions{})
	if err != nil {
		return err
	}
	defer source.Close()
	// Recover lets a state return to a place that it has left.
	target, err := to.Lock(LockOptions{Recover: true})
	if err != nil {
		return err
	}
	defer target.Close()
	if err := source.copyTo(target); err != nil {
		return err
	}
	// Requests need no lock, so they are passed on both before and after the address changes.
	if _, err := s.passRequests(to); err != nil {
		return err
	}
	if err := source.forward(to.String()); err != nil {
		return fmt.Errorf("the state was copied, but %s could not be closed, so use neither until the move has been "+
			"run again: %w", s, err)
	}
	passed, err := s.passRequests(to)
	for _, id := range passed {
		err = errors.Join(err, s.Withdraw(id))
	}
	return err
}

func (w *Writer) copyTo(target *Writer) error {
	current, err := w.Load()
	if err != nil {
		return err
	}
	secrets, err := w.store.secrets()
	if err != nil {
		return err
	}
	if err := target.mayReceive(current); err != nil {
		return err
	}
	// Before the target has a state, since two copies must not both stay in use.
	history := w.store.History()
	if err := history.check(); err != nil {
		return fmt.Errorf("the state stays in %s, since a move would lose a part of its history: %w", w.store, err)
	}
	err = target.replace(current, secrets, func() (*keyring, error) {
		if ring, err := w.store.keyring(); ring != nil || err != nil {
			return ring, err
		}
		return target.store.keyringToReplace()
	})
	if err != nil {
		return err
	}
	copied, err := target.store.secrets()
	if err != nil {
		return err
	}
	if !maps.EqualFunc(secrets, copied, bytes.Equal) {
		return fmt.Errorf("the secrets in %s do not read back as they were written; the state stays in %s",
			target.store, w.store)
	}
	err = target.record(history.All())
	return errors.Join(err, history.Err())
}

// mayReceive allows a place with nothing to lose, or with the copy that an earlier attempt made.
func (w *Writer) mayReceive(incoming *state.State) error {
	if err := w.refusal(); errors.Is(err, state.ErrMoved) {
		return nil
	} else if err != nil {
		return err
	}
	there := w.Snapshot()
	if there.Cluster.Phase == "" && len(there.Hosts) == 0 || sameState(there, incoming) {
		return nil
	}
	return fmt.Errorf("%s holds a state already, of the cluster %s; name a new directory or branch",
		w.store, there.Cluster.ID)
}

// sameState compares what is stored, in which an empty list and none are alike.
func sameState(a, b *state.State) bool {
	first, err := encodeState(a)
	second, failed := encodeState(b)
	return err == nil && failed == nil && bytes.Equal(first, second)
}

func (w *Writer) forward(to string) error {
	err := w.install(func() (map[string][]byte, error) {
		data, err := json.Marshal(struct {
			header
			forwarding
		}{header{state.FormatVersion}, forwarding{to}})
		return map[string][]byte{stateFile: append(data, '\n')}, err
	})
	if errors.Is(err, state.ErrMoved) {
		return nil
	}
	return err
}

func (s *Store) passRequests(to *Store) (ids []string, err error) {
	if ids, err = s.requestIDs(); err != nil {
		return nil, err
	}
	for _, id := range ids {
		data, err := s.backend.read(requestFile(id))
		if err == nil {
			err = to.backend.post(requestFile(id), data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return ids, nil
}
