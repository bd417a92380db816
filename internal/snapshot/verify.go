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

// verifyData reads all of a .db file, passes it on to a writer, and returns its checksum.
func verifyData(ctx context.Context, p place, r record, to io.Writer) (string, error) {
	t, path := newTrailer(), p.path(r.name+dataSuffix)
	if err := p.read(ctx, r.name+dataSuffix, io.MultiWriter(t, to)); err != nil {
		return "", err
	}
	sum, intact := t.checksum()
	switch {
	case !intact:
		return "", fmt.Errorf("%s is %w: it does not end with the SHA-256 of its data; use another snapshot, whole and unpacked, as `etcdctl snapshot save` writes it", path, ErrDamaged)
	case r.Checksum != "" && r.Checksum != sum:
		return "", fmt.Errorf("%s is %w: it is not the snapshot that %s describes; move that file away to use the data alone", path, ErrDamaged, r.name+metadataSuffix)
	}
	return sum, nil
}

// verifyKeys returns the keys, still encrypted, or nil if the snapshot carries none.
func verifyKeys(ctx context.Context, p place, r record) ([]byte, error) {
	if !r.carriesKeys() {
		return nil, nil
	}
	sealed, err := readSidecar(ctx, p, r.name+keysSuffix)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && checksum(sealed) != r.KeysChecksum) {
		return nil, fmt.Errorf("%s is missing or %w; put it back, or move %s away to use the data alone", p.path(r.name+keysSuffix), ErrDamaged, r.name+metadataSuffix)
	}
	return sealed, err
}

// verify checks all of a snapshot, and fills in the checksum of a bare one.
func verify(ctx context.Context, p place, r *record, data io.Writer) (sealed []byte, err error) {
	sum, err := verifyData(ctx, p, *r, data)
	if err != nil {
		return nil, err
	}
	r.Checksum = sum
	return verifyKeys(ctx, p, *r)
}
