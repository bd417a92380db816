package statestore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// ReadBackup decrypts and checks a file that Store.Backup wrote. One from a
// later release fails with versioned.ErrNewer.
func ReadBackup(r io.Reader, identities ...age.Identity) (*Backup, error) {
	var history packedHistory
	backup, err := readBackup(r, history.add, identities)
	if err != nil {
		return nil, err
	}
	backup.History = history.all
	return backup, nil
}

// ReadBackupHead checks as much, and does not keep the history.
func ReadBackupHead(r io.Reader, identities ...age.Identity) (*Backup, error) {
	return readBackup(r, func(state.Pass) error { return nil }, identities)
}

func readBackup(r io.Reader, take func(state.Pass) error, identities []age.Identity) (*Backup, error) {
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
	plain := &failureKeeper{Reader: decrypted}
	var head backupHead
	undecoded := head.decode(json.NewDecoder(plain), take)
	// Only its end shows that the file is whole.
	_, _ = io.Copy(io.Discard, plain)
	switch {
	case plain.failure != nil:
		return nil, fmt.Errorf("the backup is cut short or damaged: %w; use another copy", plain.failure)
	case head.FormatVersion > backupFormat:
		return nil, versioned.Newer("the backup", head.FormatVersion, backupFormat)
	case undecoded != nil || head.FormatVersion < 1 || head.Kind != backupKind:
		// The decoder's own errors may quote the plain text, so they are not passed on.
		return nil, fmt.Errorf("the file decrypts, but is %w; use one from `keelson state backup`", ErrNoBackup)
	}
	saved, err := decodeState("the state in the backup", head.State)
	if err != nil {
		return nil, err
	}
	return &Backup{State: saved, Secrets: head.Secrets}, nil
}

// decode goes key by key, so that the history is never in memory as a whole. It goes on past a value of another shape,
// since a newer format's version may follow.
func (h *backupHead) decode(from *json.Decoder, take func(state.Pass) error) (failure error) {
	if opening, err := from.Token(); err != nil || opening != json.Delim('{') {
		return errors.Join(ErrNoBackup, err)
	}
	for from.More() {
		key, err := from.Token()
		if err != nil {
			return err
		}
		switch key {
		case "kind":
			err = from.Decode(&h.Kind)
		case "formatVersion":
			err = from.Decode(&h.FormatVersion)
		case "state":
			err = from.Decode(&h.State)
		case "secrets":
			err = from.Decode(&h.Secrets)
		case "history":
			err = decodePasses(from, take)
		default:
			err = from.Decode(new(json.RawMessage))
		}
		failure = cmp.Or(failure, err)
	}
	_, err := from.Token()
	return cmp.Or(failure, err)
}

func decodePasses(from *json.Decoder, take func(state.Pass) error) error {
	opening, err := from.Token()
	if err != nil || opening == nil {
		return err
	}
	if opening != json.Delim('[') {
		return ErrNoBackup
	}
	for from.More() {
		var pass state.Pass
		if err := from.Decode(&pass); err != nil {
			return err
		}
		if err := take(pass); err != nil {
			return err
		}
	}
	_, err = from.Token()
	return err
}

// failureKeeper tells a failure to read from a fault in what was read.
type failureKeeper struct {
	io.Reader
	failure error
}

func (k *failureKeeper) Read(into []byte) (int, error) {
	n, err := k.Reader.Read(into)
	if k.failure == nil && !errors.Is(err, io.EOF) {
		k.failure = err
	}
	return n, err
}
