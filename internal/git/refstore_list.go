package git

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// BranchesBelow lists the branches whose names go on from this one's after a slash, by that rest.
func (s *RefStore) BranchesBelow(ctx context.Context, branch string) (names []string, err error) {
	refs, err := s.backend.branches(ctx)
	if err != nil {
		return nil, s.failure(err)
	}
	for _, ref := range refs {
		if name, below := strings.CutPrefix(ref, "refs/heads/"+branch+"/"); below && IsBranchName(branch+"/"+name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (e endpoint) branches(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, advertised, err := e.advertisement(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return slices.Collect(maps.Keys(advertised.References)), nil
}

// branches reads only names: go-git's list fails on the lock file of a ref that is being moved.
func (l local) branches(ctx context.Context) (refs []string, err error) {
	dirs, err := l.refStoreLayout(ctx)
	if err != nil {
		return nil, err
	}
	files := os.DirFS(dirs.common)
	err = fs.WalkDir(files, "refs/heads", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			refs = append(refs, name)
		}
		return unlessMissing(err)
	})
	packed, packedErr := fs.ReadFile(files, "packed-refs")
	return append(refs, strings.Fields(string(packed))...), errors.Join(err, unlessMissing(packedErr))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
