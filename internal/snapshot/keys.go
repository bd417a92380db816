package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"keelson.dev/keelson/state/statestore"
)

func (s *Store) readers() (statestore.Readers, error) {
	if s.options.Readers == nil {
		return statestore.Readers{}, nil
	}
	return s.options.Readers()
}

// encrypt streams, as a snapshot may be larger than the memory at hand.
func encrypt(to io.Writer, from io.Reader, readers statestore.Readers) error {
	w, err := age.Encrypt(to, readers.Recipients...)
	if err != nil {
		return fmt.Errorf("encrypt: %w; check the age recipients", err)
	}
	_, err = io.Copy(w, from)
	return errors.Join(err, w.Close())
}

// carry has the record carry these keys, and returns them encrypted.
// It returns nil when there are no keys, or nobody to encrypt them for.
func (r *record) carry(keys []byte, readers statestore.Readers) ([]byte, error) {
	if len(keys) == 0 || len(readers.Recipients) == 0 {
		return nil, nil
	}
	var sealed bytes.Buffer
	if err := encrypt(&sealed, bytes.NewReader(keys), readers); err != nil {
		return nil, err
	}
	r.KeysChecksum = checksum(sealed.Bytes())
	r.Envelopes = readers.Envelopes
	return sealed.Bytes(), nil
}

// unseal returns nil when no identity fits: the caller may have the keys already.
func (s *Store) unseal(r record, sealed []byte) ([]byte, error) {
	if len(sealed) == 0 || len(s.options.Identities) == 0 {
		return nil, nil
	}
	var keys []byte
	plain, err := age.Decrypt(bytes.NewReader(sealed), statestore.OpenEnvelopes(r.Envelopes, s.options.Identities)...)
	if err == nil {
		keys, err = io.ReadAll(plain)
	}
	if err != nil && !errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, fmt.Errorf("decrypt the keys: %w; check the age identities", err)
	}
	return keys, nil
}

// readSealed decrypts a data file as it is read.
func (s *Store) readSealed(ctx context.Context, p place, r record, to io.Writer) error {
	path := p.path(r.data())
	if len(s.options.Identities) == 0 {
		return fmt.Errorf("%s is encrypted; give --age-identity, a key that it was encrypted for", path)
	}
	stopped := errors.New("the decryption has ended")
	from, pipe := io.Pipe()
	read := make(chan error, 1)
	go func() {
		err := p.read(ctx, r.data(), pipe)
		pipe.CloseWithError(err)
		read <- err
	}()
	w := &watchedWriter{ctx: ctx, to: to}
	plain, err := age.Decrypt(from, statestore.OpenEnvelopes(r.Envelopes, s.options.Identities)...)
	if err == nil {
		_, err = io.Copy(w, plain)
	}
	from.CloseWithError(stopped)
	// A download that broke off, or a full disk, says nothing of the file.
	switch failure := <-read; {
	case failure != nil && !errors.Is(failure, stopped):
		return failure
	case w.err != nil:
		return w.err
	case errors.As(err, new(*age.NoIdentityMatchError)):
		return fmt.Errorf(
			"%s is not encrypted for the key that --age-identity names; give one that it was encrypted for", path)
	case err != nil:
		return fmt.Errorf("%s is %w: %w; use another snapshot", path, ErrDamaged, err)
	}
	return nil
}
