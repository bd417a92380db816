// Package clusters finds the clusters of one repository, each with its own state, and says when one may follow
// another. It runs no pass, and writes nothing.
package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// Cluster is one of a Set.
type Cluster struct {
	Name string `json:"cluster"`
	// Path is its file, from the top of the repository.
	Path string `json:"path"`
}

// Set is the clusters whose files match a pattern. It is safe for concurrent use.
type Set struct {
	pattern Pattern
	// options are those that all share. Their state is the location that holds each cluster's.
	options reconcile.Options
	states  *statestore.Store
	// source is nil without a repository.
	source *git.Source
}

// Open takes options whose Path is a pattern. It contacts nothing.
func Open(options reconcile.Options) (*Set, error) {
	pattern, err := ParsePattern(options.Path)
	if err != nil {
		return nil, err
	}
	states, err := options.OpenState(options.State)
	if err != nil {
		return nil, err
	}
	source, err := options.OpenRepo(states)
	if err != nil {
		return nil, err
	}
	return &Set{pattern: pattern, options: options, states: states, source: source}, nil
}

// Pin keeps all clusters on the first commit that any of them reads.
func (s *Set) Pin() { s.source.Pin() }

// Watch gives hints of commits until ctx ends. Without them, polling does the same.
func (s *Set) Watch(ctx context.Context) <-chan struct{} {
	hints, _ := s.source.Watch(ctx)
	return hints
}

// Options are those of one cluster's Reconciler.
func (s *Set) Options(cluster Cluster) reconcile.Options {
	options := s.options
	options.Path, options.State = cluster.Path, statestore.Below(options.State, cluster.Name)
	options.Expected = reconcile.Expected{Path: cluster.Path, Named: true, Proposed: true}
	options.Shared = s.source.Share()
	return options
}

// CheckLocation fails if the place for all states is itself that of one.
func (s *Set) CheckLocation() error {
	current, err := s.states.Read()
	inGit := s.states.Branch() != ""
	switch {
	case errors.Is(err, state.ErrNoState), errors.Is(err, state.ErrUnreachable):
	case inGit:
		return fmt.Errorf("each cluster's state is a branch below %s, and git allows none while that branch exists; "+
			"give --state another name, and bring a cluster's state there with `keelson state move`", s.states)
	case err == nil && current.Cluster.Phase.Exists():
		return fmt.Errorf("%[1]s is the state of one cluster, %[2]s, and with a pattern each has a directory in it; "+
			"first run `keelson state move %[1]s/NAME`, with the name that the pattern gives that cluster",
			s.states, current.Accepted.Spec.Name)
	case err != nil && !errors.Is(err, state.ErrMoved):
		return err
	}
	return nil
}

// List gives the clusters that the followed commit has, and those that still exist without their file.
// With an error, it gives those that it could find.
func (s *Set) List(ctx context.Context) ([]Cluster, error) {
	committed, trouble := s.Committed(ctx)
	stored, err := s.WithStates(ctx)
	found := committed
	for _, cluster := range stored {
		if !slices.Contains(committed, cluster) && s.exists(cluster.Name) {
			found = append(found, cluster)
		}
	}
	slices.SortFunc(found, byName)
	if trouble = errors.Join(trouble, err); trouble == nil && len(found) == 0 {
		trouble = fmt.Errorf("%w %s", ErrNone, s.pattern)
	}
	return found, trouble
}

// WithStates lists the clusters that have been run. It needs no repository.
func (s *Set) WithStates(ctx context.Context) (found []Cluster, err error) {
	names, err := s.states.Nested(ctx, s.pattern.depth())
	for _, name := range names {
		// Another pattern's clusters may share the location.
		if file, err := s.pattern.File(name); err == nil {
			found = append(found, Cluster{name, file})
		}
	}
	return found, err
}

// ErrNone means that there is no cluster at all.
var ErrNone = errors.New("no committed file matches")

func byName(a, b Cluster) int { return cmp.Compare(a.Name, b.Name) }

// exists is also true of a state that cannot be read, which its passes then report.
func (s *Set) exists(name string) bool {
	store, err := s.store(name)
	if err != nil {
		return true
	}
	current, err := store.Read()
	if err != nil {
		return !errors.Is(err, state.ErrNoState) && !errors.Is(err, state.ErrMoved)
	}
	return current.Cluster.Phase.Exists()
}

func (s *Set) store(name string) (*statestore.Store, error) {
	return s.options.OpenState(statestore.Below(s.options.State, name))
}

// Committed lists the clusters of the followed commit, and none without a repository.
// It fails for a commit that would be refused for its signature.
func (s *Set) Committed(ctx context.Context) ([]Cluster, error) {
	if s.source == nil {
		return nil, nil
	}
	head, err := s.source.Head(ctx)
	if err == nil {
		err = s.source.Verify(head)
	}
	if err != nil {
		return nil, err
	}
	return s.at(head)
}

func (s *Set) at(commit *git.Commit) (found []Cluster, err error) {
	var faults []error
	err = s.source.ReadFiles(commit, func(files fs.FS) error {
		matches, err := fs.Glob(files, s.pattern.String())
		for _, file := range matches {
			name := s.pattern.name(file)
			// As in a shell, a wildcard passes over hidden files.
			if info, err := fs.Stat(files, file); err == nil && info.IsDir() || strings.Contains("/"+name, "/.") {
				continue
			}
			if _, err := s.pattern.File(name); err != nil {
				faults = append(faults, fmt.Errorf("%s is left out: %w", file, err))
				continue
			}
			found = append(found, Cluster{name, file})
		}
		return err
	})
	return found, errors.Join(append(faults, err)...)
}
