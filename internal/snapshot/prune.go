package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Prune keeps, in each place, the newest keep snapshots whose names start with
// prefix. It deletes older ones only after it has verified the newest there,
// which in S3 means reading all of it. A snapshot whose metadata cannot be read
// is reported, and neither counted nor deleted.
func (s *Store) Prune(ctx context.Context, prefix string, keep int) error {
	if keep < 1 {
		return fmt.Errorf("prune snapshots: cannot keep %d; keep 1 or more", keep)
	}
	var problems []error
	for _, p := range s.places() {
		found, err := records(ctx, p, prefix)
		problems = append(problems, err)
		if len(found) > keep {
			problems = append(problems, s.prune(ctx, p, found[:len(found)-keep], found[len(found)-1]))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("prune snapshots: %w", err)
	}
	return nil
}

func (s *Store) prune(ctx context.Context, p place, old []record, newest record) error {
	if _, err := verify(ctx, p, &newest, io.Discard); err != nil {
		return fmt.Errorf("older ones stay until a newer one is verified: %w", err)
	}
	suffixes := []string{dataSuffix, keysSuffix, metadataSuffix}
	if p == place(s.local) {
		// Otherwise a name could be saved again between the removals of its files.
		staging, err := s.local.begin(ctx)
		if err != nil {
			return err
		}
		defer staging.end()
		suffixes = slices.Insert(suffixes, 0, damagedSuffix)
	}
	for _, r := range old {
		for _, suffix := range suffixes {
			if err := p.remove(ctx, r.name+suffix); err != nil {
				return err
			}
		}
	}
	return nil
}
