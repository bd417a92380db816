package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Fetch returns a verified snapshot. It downloads one that is not in the folder
// or is damaged there, and contacts S3 for no other reason, so Places names S3
// only after a download. ErrNotFound means that every place was asked.
func (s *Store) Fetch(ctx context.Context, name string) (Snapshot, error) {
	if err := CheckName(name); err != nil {
		return Snapshot{}, err
	}
	places := []string{PlaceLocal}
	r, sealed, err := s.load(ctx, name)
	if s.remote != nil && (errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged)) {
		places = append(places, PlaceS3)
		local := err
		if r, sealed, err = s.download(ctx, name, r); err != nil {
			err = explain(local, err)
		}
	}
	var keys []byte
	if err == nil {
		keys, err = unseal(sealed, s.identities)
	}
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w; `keelson snapshot list` shows the names", err)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("fetch snapshot %s: %w", name, err)
	}
	return Snapshot{Info: r.info(places...), Path: s.local.path(name + dataSuffix), Keys: keys}, nil
}

// load returns the local record even if its files turn out to be damaged.
func (s *Store) load(ctx context.Context, name string) (record, []byte, error) {
	r, err := find(ctx, s.local, name)
	if err != nil {
		return record{}, nil, err
	}
	sealed, err := verify(ctx, s.local, &r, io.Discard)
	return r, sealed, err
}

// download leaves the folder as it is until the copy is verified. damaged is
// what is known of the local snapshot, if there is one.
func (s *Store) download(ctx context.Context, name string, damaged record) (record, []byte, error) {
	r, err := find(ctx, s.remote, name)
	if err != nil {
		return record{}, nil, err
	}
	staging, err := s.local.begin(ctx)
	if err != nil {
		return record{}, nil, err
	}
	defer staging.end()
	// Another process may have put it here while this one waited for the lock.
	if local, sealed, err := s.load(ctx, name); err == nil {
		return local, sealed, nil
	}
	var sealed []byte
	if err := staging.write(ctx, name+dataSuffix, func(w io.Writer) (err error) {
		sealed, err = verify(ctx, s.remote, &r, w)
		return err
	}); err != nil {
		return record{}, nil, err
	}
	if damaged.Checksum != "" && damaged.differs(r) {
		return record{}, nil, s.clash(name)
	}
	return r, sealed, staging.publish(ctx, r, sealed)
}

// explain joins two failures, so that ErrNotFound matches only if both are that.
func explain(local, remote error) error {
	switch here, there := !errors.Is(local, ErrNotFound), !errors.Is(remote, ErrNotFound); {
	case here && !there:
		return local
	case there && !here:
		return remote
	}
	return fmt.Errorf("%w; %w", local, remote)
}
