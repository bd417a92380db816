package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"keelson.dev/keelson/state/statestore"
)

// Sync copies to S3 the snapshots that are only local, newest first. It passes
// over damaged ones, and overwrites nothing. Its error matches ErrCopy.
func (s *Store) Sync(ctx context.Context, own Owner) error {
	if s.remote == nil {
		return nil
	}
	local, err := records(ctx, s.local, "", "")
	problems := []error{err}
	for _, r := range slices.Backward(local) {
		if r.sealed {
			continue // it was brought here by hand, from a bucket
		}
		err := s.sync(ctx, r, own)
		problems = append(problems, err)
		if errors.As(err, new(*bucketError)) || errors.Is(err, ErrNoReader) {
			break // each of the rest would meet the same failure
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("some snapshots are %w: %w", ErrCopy, err)
	}
	return nil
}

func (s *Store) sync(ctx context.Context, r record, own Owner) error {
	copies, err := find(ctx, s.remote, r.name)
	for _, copied := range copies {
		switch {
		case !sameCluster(r.ClusterID, copied.ClusterID):
		case !r.differs(copied):
			return nil
		case r.info().Reference() == copied.info().Reference():
			return s.clash(r.name)
		}
	}
	if err != nil {
		return err
	}
	// Asked before all of the data is read, as a pass asks again every time.
	if _, err := s.uploadReaders(); err != nil {
		return err
	}
	sealed, err := s.verify(ctx, s.local, &r, io.Discard)
	if err != nil {
		return err
	}
	if r.ClusterID != own.ClusterID {
		own.Keys = nil
	}
	return s.upload(ctx, r, sealed, own.Keys)
}

// Copied reports whether the bucket is known to have a snapshot.
func (s *Store) Copied(ctx context.Context, ref string) bool {
	if s.remote == nil {
		return false
	}
	copied, err := s.choose(ctx, s.remote, ref)
	return err == nil && copied.info().Reference() == ref
}

func (s *Store) uploadReaders() (statestore.Readers, error) {
	readers, err := s.readers()
	if err == nil && len(readers.Recipients) == 0 {
		err = ErrNoReader
	}
	return readers, err
}

// upload encrypts the keys afresh where it has them: the local snapshot may have been saved for fewer readers, or none.
func (s *Store) upload(ctx context.Context, r record, sealedKeys, keys []byte) error {
	readers, err := s.uploadReaders()
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		r.Envelopes = slices.Concat(r.Envelopes, readers.Envelopes)
	} else if sealedKeys, err = r.carry(keys, readers); err != nil {
		return err
	}
	data, sum, err := s.encrypted(ctx, r, readers)
	if err != nil {
		return err
	}
	defer data.Close()
	stat, err := data.Stat()
	if err != nil {
		return diskFailure(err)
	}
	r.stem = r.info().Reference()
	r.sealed = true
	r.Sealed = &sealedData{Size: r.size, Checksum: sum}
	sidecars, err := r.sidecars(sealedKeys)
	if err != nil {
		return err
	}
	for _, sidecar := range sidecars {
		if err := s.remote.put(ctx, sidecar.name, bytes.NewReader(sidecar.data), int64(len(sidecar.data))); err != nil {
			return err
		}
	}
	return s.remote.put(ctx, r.data(), data, stat.Size())
}

// encrypted returns an open file that has no name any more, with its SHA-256. It is
// a file because its checksum goes ahead of it, and because a retry must be able to start over.
func (s *Store) encrypted(ctx context.Context, r record, readers statestore.Readers) (*os.File, string, error) {
	plain, err := os.Open(s.local.path(r.data()))
	if err != nil {
		return nil, "", diskFailure(err)
	}
	defer plain.Close()
	staging, err := s.local.begin(ctx)
	if err != nil {
		return nil, "", err
	}
	defer staging.end()
	name, hash := r.name+sealedSuffix, sha256.New()
	err = staging.write(ctx, name, func(w io.Writer) error { return encrypt(io.MultiWriter(w, hash), plain, readers) })
	if err != nil {
		return nil, "", err
	}
	data, err := os.Open(staging.scratch.path(name))
	return data, hex.EncodeToString(hash.Sum(nil)), diskFailure(err)
}

func (s *Store) clash(name string) error {
	return fmt.Errorf("%s and the copy of that name elsewhere are different snapshots; rename the local one's files",
		s.local.path(name+dataSuffix))
}
