package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Save stores the etcd snapshot that write streams, once it is verified, and
// then copies it to S3. Keys are stored only if there are recipients. Save
// fills in Size, CarriesKeys, Places and a zero Time.
//
// A name that is taken in either place is ErrExists. With ErrCopy, the snapshot
// is safe in the folder and the Info is valid. write must not call the Store.
func (s *Store) Save(ctx context.Context, info Info, keys []byte, write func(io.Writer) error) (Info, error) {
	if err := CheckName(info.Name); err != nil {
		return Info{}, err
	}
	var outage error
	if s.remote != nil {
		_, err := locate(ctx, s.remote, info.Name)
		if err == nil {
			return Info{}, taken(s.remote, info.Name)
		}
		if !errors.Is(err, ErrNotFound) {
			outage = err
		}
	}
	r, sealed, err := s.saveLocally(ctx, info, keys, write)
	switch {
	case err != nil:
		return Info{}, fmt.Errorf("save snapshot %s: %w", info.Name, err)
	case s.remote == nil:
		return r.info(PlaceLocal), nil
	case outage == nil:
		outage = s.upload(ctx, r, sealed)
	}
	if outage != nil {
		return r.info(PlaceLocal), fmt.Errorf("snapshot %s is saved, but %w: %w", r.name, ErrCopy, outage)
	}
	return r.info(PlaceLocal, PlaceS3), nil
}

func (s *Store) saveLocally(ctx context.Context, info Info, keys []byte, write func(io.Writer) error) (record, []byte, error) {
	sealed, err := seal(keys, s.recipients)
	if err != nil {
		return record{}, nil, err
	}
	staging, err := s.local.begin(ctx)
	if err != nil {
		return record{}, nil, err
	}
	defer staging.end()
	if _, err := os.Lstat(s.local.path(info.Name + dataSuffix)); err == nil {
		return record{}, nil, taken(s.local, info.Name)
	} else if !errors.Is(err, os.ErrNotExist) {
		return record{}, nil, diskFailure(err)
	}
	if info.Time.IsZero() {
		info.Time = time.Now()
	}
	t := newTrailer()
	if err := staging.write(ctx, info.Name+dataSuffix, func(w io.Writer) error { return write(io.MultiWriter(w, t)) }); err != nil {
		return record{}, nil, err
	}
	sum, intact := t.checksum()
	if !intact {
		return record{}, nil, fmt.Errorf("it arrived %w: its %d bytes do not end with their SHA-256; check etcd's health and try again", ErrDamaged, t.size)
	}
	r := record{name: info.Name, size: t.size, metadata: metadata{
		Time: info.Time.UTC(), ClusterID: info.ClusterID, ClusterName: info.ClusterName,
		Etcd: info.Etcd, Kubernetes: info.Kubernetes, KeyIDs: info.KeyIDs, Checksum: sum,
	}}
	if sealed != nil {
		r.KeysChecksum = checksum(sealed)
	}
	return r, sealed, staging.publish(ctx, r, sealed)
}

func taken(p place, name string) error {
	return fmt.Errorf("%s %w; choose another name", p.path(name+dataSuffix), ErrExists)
}
