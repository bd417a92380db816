package statestore

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"keelson.dev/keelson/state"
)

// Below is the place of one cluster's state, in a location that several share: a directory in that directory,
// or a branch whose name goes on from that branch's.
func Below(location, cluster string) string {
	if strings.HasPrefix(location, branchScheme) {
		return location + "/" + cluster
	}
	return filepath.Join(location, filepath.FromSlash(cluster))
}

// Nested lists the clusters that have been run Below this store, and whose names have up to this many parts.
func (s *Store) Nested(ctx context.Context, parts int) (names []string, err error) {
	if kept, inGit := s.backend.(*branch); inGit {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		if names, err = kept.refs.BranchesBelow(ctx, kept.name); err != nil {
			return nil, fmt.Errorf("%w: %w", state.ErrUnreachable, err)
		}
		return slices.DeleteFunc(names, func(name string) bool { return strings.Count(name, "/") >= parts }), nil
	}
	for depth := range parts {
		// The pattern is sound, and a directory that cannot be read holds no state that could be used.
		found, _ := fs.Glob(os.DirFS(s.String()), strings.Repeat("*/", depth+1)+holderFile)
		for _, file := range found {
			names = append(names, path.Dir(file))
		}
	}
	return names, nil
}
