package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// List returns the snapshots of both places, oldest first, without verifying
// them. With an error, it still returns those that it could read.
func (s *Store) List(ctx context.Context) ([]Info, error) {
	infos, err := s.ListLocal(ctx)
	if s.remote == nil {
		return infos, err
	}
	copies, failed := records(ctx, s.remote, "", "")
	problems := []error{err, failed}
	for _, r := range copies {
		copied := r.info(PlaceS3)
		clashes := func(info Info) bool {
			return info.Reference() == copied.Reference() && info.File != "" && info.differs(copied)
		}
		if slices.ContainsFunc(infos, clashes) {
			problems = append(problems, s.clash(r.name))
		}
		infos = Merge(infos, copied)
	}
	return infos, errors.Join(problems...)
}

// ListLocal is List for the directory alone.
func (s *Store) ListLocal(ctx context.Context) ([]Info, error) {
	found, err := records(ctx, s.local, "", "")
	var infos []Info
	for _, r := range found {
		infos = Merge(infos, s.localInfo(r, PlaceLocal))
	}
	return infos, err
}

// Merge adds snapshots to a list that is oldest first, and only their places where it has them already.
func Merge(infos []Info, more ...Info) []Info {
	for _, added := range more {
		i := slices.IndexFunc(infos, func(info Info) bool {
			return info.Name == added.Name && sameCluster(info.ClusterID, added.ClusterID) && !info.differs(added)
		})
		if i < 0 {
			at, _ := slices.BinarySearchFunc(infos, added, func(a, b Info) int {
				return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Name, b.Name))
			})
			infos = slices.Insert(infos, at, added)
			continue
		}
		known := &infos[i]
		for _, place := range added.Places {
			if !slices.Contains(known.Places, place) {
				known.Places = append(slices.Clip(known.Places), place)
			}
		}
		known.CarriesKeys = known.CarriesKeys || added.CarriesKeys
		known.File = cmp.Or(known.File, added.File)
	}
	return infos
}
