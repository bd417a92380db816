package statestore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"

	"filippo.io/age"

	"keelson.dev/keelson/internal/versioned"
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
	History []state.Pass
}

// Secret is the Store's, for a backup.
func (b *Backup) Secret(name string) ([]byte, error) {
	if data, held := b.Secrets[name]; held {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

// backupFile is the JSON document inside the encryption.
type backupFile struct {
	Kind          string            `json:"kind"`
	FormatVersion int               `json:"formatVersion"`
	State         json.RawMessage   `json:"state"`
	Secrets       map[string][]byte `json:"secrets"`
	History       []state.Pass      `json:"history"`
}

// Backup writes the state, its secrets and its history as one age-encrypted
// file, and returns what that file gives when it is opened again. It needs no lock.
func (s *Store) Backup(w io.Writer, recipients ...age.Recipient) (*Backup, error) {
	if len(recipients) == 0 {
		return nil, errors.New("a backup holds the cluster's keys, and is always encrypted; name an age recipient")
	}
	first := &keyKeeper{Recipient: recipients[0]}
	var file bytes.Buffer
	if err := s.encryptBackup(&file, append([]age.Recipient{first}, recipients[1:]...)); err != nil {
		return nil, err
	}
	reopened, err := ReadBackup(bytes.NewReader(file.Bytes()), age.NewInjectedFileKeyIdentity(first.fileKey))
	if err != nil {
		return nil, fmt.Errorf("the new backup does not open: %w", err)
	}
	if _, err := file.WriteTo(w); err != nil {
		return nil, fmt.Errorf("write the backup: %w", err)
	}
	return reopened, nil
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

func (s *Store) encryptBackup(w io.Writer, recipients []age.Recipient) error {
	state, secrets, err := s.stateWithSecrets()
	if err != nil {
		return err
	}
	file := backupFile{Kind: backupKind, FormatVersion: backupFormat, Secrets: secrets}
	if file.State, err = encodeState(state); err != nil {
		return err
	}
	// An unreadable pass must not stand between the keys and their backup.
	file.History, _ = s.History()

	encrypted, err := age.Encrypt(w, recipients...)
	if err == nil {
		err = json.NewEncoder(encrypted).Encode(file)
	}
	if err == nil {
		err = encrypted.Close()
	}
	if err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	return nil
}

// stateWithSecrets reads the state at a moment when the secrets stood still.
func (s *Store) stateWithSecrets() (*state.State, map[string][]byte, error) {
	before, err := s.secrets()
	if err != nil {
		return nil, nil, err
	}
	for range rereads {
		state, err := s.Read()
		if err != nil {
			return nil, nil, err
		}
		after, err := s.secrets()
		if err != nil {
			return nil, nil, err
		}
		if maps.EqualFunc(before, after, bytes.Equal) {
			return state, after, nil
		}
		before = after
	}
	return nil, nil, errors.New("the secrets keep changing; take the backup when the pass has ended")
}

// ReadBackup decrypts and checks a file that Store.Backup wrote. One from a
// later release fails with versioned.ErrNewer.
func ReadBackup(r io.Reader, identities ...age.Identity) (*Backup, error) {
	start := make([]byte, len(ageIntro))
	if _, err := io.ReadFull(r, start); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("read the backup: %w", err)
	}
	if string(start) != ageIntro {
		return nil, fmt.Errorf("the file is %w; use one from `keelson state backup`", ErrNoBackup)
	}
	decrypted, err := age.Decrypt(io.MultiReader(bytes.NewReader(start), io.LimitReader(r, maxBackupSize)),
		identities...)
	if err != nil {
		return nil, fmt.Errorf("decrypt the backup: %w; check the file, and give the age identity that it was made for",
			err)
	}
	data, err := io.ReadAll(decrypted)
	if err != nil {
		return nil, fmt.Errorf("the backup is cut short or damaged: %w; use another copy", err)
	}
	// The decoder's own errors may quote the plain text, so they are not passed on.
	notBackup := fmt.Errorf("the file decrypts, but is %w; use one from `keelson state backup`", ErrNoBackup)
	version, err := formatOf(data)
	if err != nil {
		return nil, notBackup
	}
	if version > backupFormat {
		return nil, versioned.Newer("the backup", version, backupFormat)
	}
	var file backupFile
	if json.Unmarshal(data, &file) != nil || file.Kind != backupKind {
		return nil, notBackup
	}
	state, err := decodeState("the state in the backup", file.State)
	if err != nil {
		return nil, err
	}
	return &Backup{State: state, Secrets: file.Secrets, History: file.History}, nil
}
