package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// Sync copies to S3 the snapshots that are only local, newest first. It passes
// over damaged ones, and overwrites nothing. Its error matches ErrCopy.
func (s *Store) Sync(ctx context.Context) error {
	if s.remote == nil {
		return nil
	}
	local, err := records(ctx, s.local, "")
	problems := []error{err}
	for _, r := range slices.Backward(local) {
		err := s.sync(ctx, r)
		problems = append(problems, err)
		if errors.As(err, new(*bucketError)) {
			break // each of the rest would wait for the same failure
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("some snapshots are %w: %w", ErrCopy, err)
	}
	return nil
}

func (s *Store) sync(ctx context.Context, r record) error {
	copied, err := find(ctx, s.remote, r.name)
	if err == nil && r.differs(copied) {
		return s.clash(r.name)
	}
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	sealed, err := verify(ctx, s.local, &r, io.Discard)
	if err != nil {
		return err
	}
	return s.upload(ctx, r, sealed)
}

func (s *Store) upload(ctx context.Context, r record, sealed []byte) error {
	data, err := os.Open(s.local.path(r.name + dataSuffix))
	if err != nil {
		return diskFailure(err)
	}
	defer data.Close()
	sidecars, err := r.sidecars(sealed)
	if err != nil {
		return err
	}
	for _, sidecar := range sidecars {
		if err := s.remote.put(ctx, sidecar.name, bytes.NewReader(sidecar.data), int64(len(sidecar.data))); err != nil {
			return err
		}
	}
	return s.remote.put(ctx, r.name+dataSuffix, data, r.size)
}

func (s *Store) clash(name string) error {
	return fmt.Errorf("%s and %s are different snapshots; rename the local one's files", s.local.path(name+dataSuffix), s.remote.path(name+dataSuffix))
}
