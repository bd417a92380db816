package statestore

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"sync"

	"filippo.io/age"

	"keelson.dev/keelson/state"
)

const (
	backupKind   = "keelson-backup"
	backupFormat = 1
	// maxBackupSize is far above the largest commit with a full history.
	maxBackupSize = 1 << 30
)

// ErrNoBackup means that a file is something else altogether, and not a damaged backup.
var ErrNoBackup = errors.New("not a backup of Keelson's state")

// Backup is the content of a backup file.
type Backup struct {
	State   *state.State
	Secrets map[string][]byte
	// History gives the passes, oldest first. It may be nil.
	History iter.Seq2[state.Pass, error]
}

// Secret is the Store's, for a backup.
func (b *Backup) Secret(name string) ([]byte, error) {
	if data, held := b.Secrets[name]; held {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

// backupHead is the JSON document inside the encryption, but for its last key, "history".
type backupHead struct {
	Kind          string            `json:"kind"`
	FormatVersion int               `json:"formatVersion"`
	State         json.RawMessage   `json:"state"`
	Secrets       map[string][]byte `json:"secrets"`
}

// Backup writes the state, its secrets and its history as one age-encrypted file, and opens that again meanwhile.
// admit sees the state and the secrets before anything is written. It needs no lock. An unreadable pass must not stand
// between the keys and their backup, so it is left out, and the history's Err tells of it.
func (s *Store) Backup(w io.Writer, history *History, admit func(*Backup) error, recipients ...age.Recipient) error {
	if len(recipients) == 0 {
		return errors.New("a backup holds the cluster's keys, and is always encrypted; name an age recipient")
	}
	current, secrets, err := s.stateWithSecrets()
	if err != nil {
		return err
	}
	head := backupHead{Kind: backupKind, FormatVersion: backupFormat, Secrets: secrets}
	if head.State, err = encodeState(current); err != nil {
		return err
	}
	if err := admit(&Backup{State: current, Secrets: secrets}); err != nil {
		return err
	}
	first := &keyKeeper{Recipient: recipients[0]}
	written, file := io.Pipe()
	var writing sync.WaitGroup
	defer writing.Wait()
	defer written.Close()
	writing.Go(func() {
		file.CloseWithError(encryptBackup(io.MultiWriter(w, file), head, history,
			append([]age.Recipient{first}, recipients[1:]...)))
	})
	copied := &failureKeeper{Reader: written}
	reopened, err := ReadBackupHead(copied, first)
	switch {
	case copied.failure != nil:
		return fmt.Errorf("write the backup: %w", copied.failure)
	case err != nil:
		return fmt.Errorf("the new backup does not open: %w", err)
	case !sameState(reopened.State, current) || !maps.EqualFunc(reopened.Secrets, secrets, bytes.Equal):
		return errors.New("the new backup does not hold what was put into it")
	}
	return nil
}

// keyKeeper remembers the key of the file that is encrypted for a recipient, whose identity is seldom at hand.
type keyKeeper struct {
	age.Recipient
	fileKey []byte
}

// WrapWithLabels implements age.RecipientWithLabels.
func (k *keyKeeper) WrapWithLabels(fileKey []byte) ([]*age.Stanza, []string, error) {
	k.fileKey = bytes.Clone(fileKey)
	if labelled, ok := k.Recipient.(age.RecipientWithLabels); ok {
		return labelled.WrapWithLabels(fileKey)
	}
	stanzas, err := k.Wrap(fileKey)
	return stanzas, nil, err
}

// Unwrap implements age.Identity, for that one file.
func (k *keyKeeper) Unwrap([]*age.Stanza) ([]byte, error) { return k.fileKey, nil }

func encryptBackup(w io.Writer, head backupHead, history *History, recipients []age.Recipient) error {
	encrypted, err := age.Encrypt(w, recipients...)
	if err != nil {
		return err
	}
	start, err := json.Marshal(head)
	if err != nil {
		return err
	}
	// The buffer keeps its first failure for Flush.
	out := bufio.NewWriter(encrypted)
	fmt.Fprintf(out, `%s,"history":[`, bytes.TrimSuffix(start, []byte("}")))
	encoder, separator := json.NewEncoder(out), ""
	for pass := range history.All() {
		fmt.Fprint(out, separator)
		if err := encoder.Encode(pass); err != nil {
			return err
		}
		separator = ","
	}
	fmt.Fprintln(out, "]}")
	return errors.Join(out.Flush(), encrypted.Close())
}

// stateWithSecrets reads the state at a moment when the secrets stood still.
func (s *Store) stateWithSecrets() (*state.State, map[string][]byte, error) {
	before, err := s.secrets()
	if err != nil {
		return nil, nil, err
	}
	for range rereads {
		current, err := s.Read()
		if err != nil {
			return nil, nil, err
		}
		after, err := s.secrets()
		if err != nil {
			return nil, nil, err
		}
		if maps.EqualFunc(before, after, bytes.Equal) {
			return current, after, nil
		}
		before = after
	}
	return nil, nil, errors.New("the secrets keep changing; take the backup when the pass has ended")
}
