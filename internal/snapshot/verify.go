package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
)

// trailer checks a stream that ends with the SHA-256 of the rest, as etcd's does.
type trailer struct {
	body hash.Hash
	tail []byte
	size int64
}

func newTrailer() *trailer { return &trailer{body: sha256.New()} }

func (t *trailer) Write(data []byte) (int, error) {
	t.size += int64(len(data))
	t.tail = append(t.tail, data...)
	if extra := len(t.tail) - sha256.Size; extra > 0 {
		t.body.Write(t.tail[:extra])
		t.tail = append(t.tail[:0], t.tail[extra:]...)
	}
	return len(data), nil
}

func (t *trailer) checksum() (sum string, intact bool) {
	return hex.EncodeToString(t.tail), t.size > sha256.Size && bytes.Equal(t.tail, t.body.Sum(nil))
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// verifyData reads all of a data file, passes the plain snapshot on to a writer, and returns its checksum.
func (s *Store) verifyData(ctx context.Context, p place, r record, to io.Writer) (string, error) {
	t, path := newTrailer(), p.path(r.data())
	read := p.read
	if r.sealed {
		read = func(ctx context.Context, _ string, to io.Writer) error { return s.readSealed(ctx, p, r, to) }
	}
	if err := read(ctx, r.data(), io.MultiWriter(t, to)); err != nil {
		return "", err
	}
	sum, intact := t.checksum()
	switch {
	case !intact:
		return "", fmt.Errorf("%s is %w: it does not end with the SHA-256 of its data; use another snapshot, "+
			"whole and unpacked, as `etcdctl snapshot save` writes it", path, ErrDamaged)
	case r.Checksum != "" && r.Checksum != sum:
		return "", mismatch(p, r)
	}
	return sum, nil
}

func mismatch(p place, r record) error {
	return fmt.Errorf("%s is %w: it is not the snapshot that %s describes; move that file away to use the data alone",
		p.path(r.data()), ErrDamaged, r.stem+metadataSuffix)
}

// check verifies a snapshot where it stands. That needs no identity, which the loop may not have.
func (s *Store) check(ctx context.Context, p place, r record) error {
	if r.Sealed == nil {
		_, err := s.verify(ctx, p, &r, io.Discard)
		return err
	}
	hash := sha256.New()
	if err := p.read(ctx, r.data(), hash); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != r.Sealed.Checksum {
		return mismatch(p, r)
	}
	_, err := verifyKeys(ctx, p, r)
	return err
}

// verifyKeys returns the keys, still encrypted, or nil if the snapshot carries none.
func verifyKeys(ctx context.Context, p place, r record) ([]byte, error) {
	if !r.carriesKeys() {
		return nil, nil
	}
	sealed, err := readSidecar(ctx, p, r.stem+keysSuffix)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && checksum(sealed) != r.KeysChecksum) {
		return nil, fmt.Errorf("%s is missing or %w; put it back, or move %s away to use the data alone",
			p.path(r.stem+keysSuffix), ErrDamaged, r.stem+metadataSuffix)
	}
	return sealed, err
}

// verify checks all of a snapshot, and fills in the checksum of a bare one.
func (s *Store) verify(ctx context.Context, p place, r *record, data io.Writer) (sealed []byte, err error) {
	sum, err := s.verifyData(ctx, p, *r, data)
	if err != nil {
		return nil, err
	}
	r.Checksum = sum
	return verifyKeys(ctx, p, *r)
}
