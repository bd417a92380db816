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
// then copies it to S3. Keys are stored only if there are readers. Save
// fills in Size, Checksum, CarriesKeys, Places, File and a zero Time.
//
// A name that is taken in the directory, or by this cluster in the bucket, is ErrExists. With
// ErrCopy, the snapshot is safe in the directory and the Info is valid. write must not call the Store.
func (s *Store) Save(ctx context.Context, info Info, keys []byte, write func(io.Writer) error) (Info, error) {
	if err := CheckName(info.Name); err != nil {
		return Info{}, err
	}
	var outage error
	if s.remote != nil {
		copied, err := s.choose(ctx, s.remote, info.Reference())
		if err == nil {
			return Info{}, taken(s.remote.path(copied.data()))
		}
		if !errors.Is(err, ErrNotFound) {
			outage = err
		}
	}
	r, sealed, err := s.saveLocally(ctx, info, s.receiver(info, keys, write))
	switch {
	case err != nil:
		return Info{}, fmt.Errorf("save snapshot %s: %w", info.Name, err)
	case s.remote == nil:
		return s.localInfo(r, PlaceLocal), nil
	case outage == nil:
		outage = s.upload(ctx, r, sealed, keys)
	}
	if outage != nil {
		return s.localInfo(r, PlaceLocal), fmt.Errorf("snapshot %s is saved, but %w: %w", r.name, ErrCopy, outage)
	}
	return s.localInfo(r, PlaceLocal, PlaceS3), nil
}

// Import puts a copy of a snapshot from a place that the store cannot reach
// into the directory, unless a sound one is there. It does not contact S3.
func (s *Store) Import(ctx context.Context, info Info, keys []byte, write func(io.Writer) error) error {
	if err := CheckName(info.Name); err != nil {
		return err
	}
	_, _, err := s.bring(ctx, info.Name, info.ClusterID, s.receiver(info, keys, write))
	return err
}

func (s *Store) receiver(info Info, keys []byte, write func(io.Writer) error) receiver {
	return func(to io.Writer) (record, []byte, error) {
		r := record{file: file{name: info.Name, stem: info.Name}, metadata: metadata{Description: info.Description}}
		if r.Time.IsZero() {
			r.Time = time.Now()
		}
		r.Time = r.Time.UTC()
		readers, err := s.readers()
		if err != nil {
			return record{}, nil, err
		}
		t := newTrailer()
		if err := write(io.MultiWriter(to, t)); err != nil {
			return record{}, nil, err
		}
		sum, intact := t.checksum()
		switch {
		case !intact:
			return record{}, nil, fmt.Errorf("it arrived %w: its %d bytes do not end with their SHA-256; "+
				"check etcd's health and try again", ErrDamaged, t.size)
		case r.Checksum != "" && r.Checksum != sum:
			return record{}, nil, fmt.Errorf("it arrived %w: it is not the snapshot that its description is of",
				ErrDamaged)
		}
		r.size = t.size
		r.Checksum = sum
		sealed, err := r.carry(keys, readers)
		return r, sealed, err
	}
}

func (s *Store) saveLocally(ctx context.Context, info Info, receive receiver) (r record, sealed []byte, err error) {
	staging, err := s.local.begin(ctx)
	if err != nil {
		return record{}, nil, err
	}
	defer staging.end()
	path := s.local.path(info.Name + dataSuffix)
	if _, err := os.Lstat(path); err == nil {
		return record{}, nil, taken(path)
	} else if !errors.Is(err, os.ErrNotExist) {
		return record{}, nil, diskFailure(err)
	}
	if err := staging.write(ctx, info.Name+dataSuffix, func(w io.Writer) (err error) {
		r, sealed, err = receive(w)
		return err
	}); err != nil {
		return record{}, nil, err
	}
	return r, sealed, staging.publish(ctx, r, sealed)
}

func taken(path string) error { return fmt.Errorf("%s %w; choose another name", path, ErrExists) }
