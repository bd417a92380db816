package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Fetch returns a verified snapshot, given NAME or NAME@CLUSTER-ID. It downloads
// one that is not in the directory or is damaged there, and contacts S3 for no other
// reason, so Places names S3 only after a download. ErrNotFound means that every place was asked.
func (s *Store) Fetch(ctx context.Context, ref string) (Snapshot, error) {
	if err := CheckReference(ref); err != nil {
		return Snapshot{}, err
	}
	places := []string{PlaceLocal}
	r, sealed, err := s.fetchFrom(ctx, s.local, ref)
	if s.remote != nil && (errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged)) {
		places = append(places, PlaceS3)
		local := err
		if r, sealed, err = s.fetchFrom(ctx, s.remote, ref); err != nil {
			err = explain(local, err)
		}
	}
	var keys []byte
	if err == nil {
		keys, err = s.unseal(r, sealed)
	}
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w; `keelson snapshot list` shows the names", err)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("fetch snapshot %s: %w", parseReference(ref).name, err)
	}
	return Snapshot{Info: s.localInfo(r, places...), Path: s.local.path(r.data()), Keys: keys}, nil
}

func (s *Store) localInfo(r record, places ...string) Info {
	info := r.info(places...)
	info.File = s.local.path(r.data())
	return info
}

// choose finds the snapshot that a reference means in one place.
func (s *Store) choose(ctx context.Context, p place, ref string) (record, error) {
	name := parseReference(ref).name
	found, trouble := find(ctx, p, name)
	infos := make([]Info, len(found))
	for i, r := range found {
		infos[i] = r.info()
	}
	i, err := Find(infos, ref, s.options.ClusterName)
	// One that cannot be read may be the one that is meant.
	if err != nil || trouble != nil && parseReference(ref).clusterID == "" {
		return record{}, cmp.Or(trouble, fmt.Errorf("%s: %w", p.path(name), err))
	}
	return found[i], nil
}

// fetchFrom leaves a plain copy in the directory, and returns its record and its keys, still encrypted.
func (s *Store) fetchFrom(ctx context.Context, p place, ref string) (record, []byte, error) {
	r, err := s.choose(ctx, p, ref)
	if err != nil {
		return record{}, nil, err
	}
	if p == place(s.local) && !r.sealed {
		sealed, err := s.verify(ctx, p, &r, io.Discard)
		return r, sealed, err
	}
	return s.bring(ctx, r.name, r.ClusterID, func(to io.Writer) (record, []byte, error) {
		sealed, err := s.verify(ctx, p, &r, to)
		return r.inDirectory(), sealed, err
	})
}

// receiver writes a snapshot's verified data, and returns its record and its keys, encrypted.
type receiver func(io.Writer) (record, []byte, error)

// bring puts a copy of a snapshot into the directory, which it leaves as it is until the copy is verified.
func (s *Store) bring(ctx context.Context, name, clusterID string, receive receiver) (record, []byte, error) {
	staging, err := s.local.begin(ctx)
	if err != nil {
		return record{}, nil, err
	}
	defer staging.end()
	// A damaged copy is set aside. One that is newer than this release, or cannot be read, may be sound.
	local, err := find(ctx, s.local, name)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return record{}, nil, err
	}
	local = slices.DeleteFunc(local, func(r record) bool { return r.sealed })
	// Another process may have put it here while this one waited for the lock.
	if len(local) > 0 && sameCluster(clusterID, local[0].ClusterID) {
		if sealed, err := s.verify(ctx, s.local, &local[0], io.Discard); err == nil {
			return local[0], sealed, nil
		}
	}
	var r record
	var sealed []byte
	if err := staging.write(ctx, name+dataSuffix, func(w io.Writer) (err error) {
		r, sealed, err = receive(w)
		return err
	}); err != nil {
		return record{}, nil, err
	}
	if len(local) > 0 && local[0].Checksum != "" && local[0].differs(r) {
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
