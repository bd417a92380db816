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
	var (
		infos    []Info
		problems []error
		first    []record // as each of infos was first seen
		index    = map[string]int{}
	)
	for _, p := range s.places() {
		found, err := records(ctx, p, "")
		problems = append(problems, err)
		for _, r := range found {
			switch i, seen := index[r.name]; {
			case !seen:
				index[r.name] = len(infos)
				infos, first = append(infos, r.info(p.label())), append(first, r)
			case r.differs(first[i]):
				problems = append(problems, s.clash(r.name))
			default:
				infos[i].Places = append(infos[i].Places, p.label())
			}
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Name, b.Name)) })
	return infos, errors.Join(problems...)
}
