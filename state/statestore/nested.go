package statestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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
// With an error, it still lists those that it could find.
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
		// The pattern is sound, and a directory that cannot be listed has been reported one level up.
		found, _ := fs.Glob(os.DirFS(s.String()), strings.Repeat("*/", depth)+"*")
		for _, name := range found {
			switch _, failed := os.Lstat(s.backend.locate(path.Join(name, holderFile))); {
			case failed == nil:
				names = append(names, name)
			case errors.Is(failed, fs.ErrNotExist), errors.Is(failed, syscall.ENOTDIR):
			case path.Base(name) != "lost+found" && !slices.Contains(names, path.Dir(name)):
				err = errors.Join(err, readFailure(failed))
			}
		}
	}
	return names, err
}
