package clusters

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/loader"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// Found is told which cluster has to complete which commit, before that cluster's state is read. It may wait for it.
type Found func(ctx context.Context, predecessor, commit string)

// siblings are the other clusters, as one of them sees them.
type siblings struct {
	*Set
	name  string
	found Found
}

// Siblings answers for the cluster of this name.
func (s *Set) Siblings(name string, found Found) reconcile.Siblings { return siblings{s, name, found} }

func (s siblings) Awaits(ctx context.Context, after, commit string) (string, error) {
	order, err := s.orderAt(ctx, commit)
	if err != nil {
		return "", err
	}
	predecessor, err := order.before(s.name, after)
	if err != nil {
		return "", err
	}
	s.found(ctx, predecessor, commit)
	store, err := s.store(predecessor)
	if err != nil {
		return "", err
	}
	return behind(store, commit), nil
}

func (s siblings) CheckNew(ctx context.Context, cluster *spec.Cluster) error {
	// The hosts' markers refuse a second cluster in any case, so what cannot be read only costs the better message.
	stored, _ := s.WithStates(ctx)
	committed, _ := s.Committed(ctx)
	for _, other := range stored {
		store, err := s.store(other.Name)
		if err != nil || slices.Contains(committed, other) {
			continue
		}
		current, err := store.Read()
		if err != nil || !current.Cluster.Phase.Exists() {
			continue
		}
		if _, shared := reconcile.SharedHost(cluster, current.Accepted.Spec); shared {
			return &bundle.InvalidError{Err: errors.New(moved(other, statestore.Below(s.states.String(), s.name)))}
		}
	}
	return nil
}

func moved(from Cluster, state string) string {
	return fmt.Sprintf("this file has hosts of the cluster %[1]s, whose file %[2]s is gone. If it has only moved, "+
		"stop the loop, and move its state along: `keelson state move %[3]s --cluster %[1]s`",
		from.Name, from.Path, state)
}

// declared is what a cluster file says of its place. One with a mistake in it mostly still does.
type declared struct {
	Cluster Cluster `json:"-"`
	Name    string  `json:"name"`
	After   string  `json:"after"`
}

// order is the clusters of one commit.
type order []declared

func (s *Set) orderAt(ctx context.Context, hash string) (all order, err error) {
	commit, err := s.source.Resolve(ctx, hash)
	if err != nil {
		return nil, err
	}
	// A file that names no cluster is reported where the clusters are listed.
	found, _ := s.at(commit)
	err = s.source.ReadFiles(commit, func(files fs.FS) error {
		for _, cluster := range found {
			one := declared{Cluster: cluster}
			// Its own passes say what is wrong with it.
			text, _ := loader.ClusterFile{Tree: files, Name: cluster.Path}.Text()
			_ = yaml.Unmarshal(input.Text(text), &one)
			all = append(all, one)
		}
		return nil
	})
	return all, err
}

// named goes by the names that the pattern gives, and else by those in the files.
func (o order) named(name string) order {
	having := func(nameOf func(declared) string) order {
		return slices.DeleteFunc(slices.Clone(o), func(d declared) bool { return !strings.EqualFold(nameOf(d), name) })
	}
	if found := having(func(d declared) string { return d.Cluster.Name }); len(found) > 0 {
		return found
	}
	return having(func(d declared) string { return d.Name })
}

func (o order) names() string {
	names := make([]string, len(o))
	for i, one := range o {
		names[i] = one.Cluster.Name
	}
	return strings.Join(names, ", ")
}

// before finds the cluster that one comes after.
func (o order) before(name, after string) (string, error) {
	found := o.named(after)
	switch {
	case len(found) == 0:
		return "", invalidAfter("%q is not one of the clusters, which are %s; correct it, or name more files",
			after, o.names())
	case len(found) > 1:
		return "", invalidAfter("%q is the name of several clusters; write one of %s", after, found.names())
	}
	chain := []string{name}
	for next := found; len(next) == 1 && len(chain) <= len(o); next = o.named(next[0].After) {
		if chain = append(chain, next[0].Cluster.Name); next[0].Cluster.Name == name {
			return "", invalidAfter("these clusters would wait for one another: %s; take `after` out of one",
				strings.Join(chain, " → "))
		}
		if next[0].After == "" {
			break
		}
	}
	return found[0].Cluster.Name, nil
}

func invalidAfter(format string, args ...any) error {
	return &bundle.InvalidError{Err: fmt.Errorf("after: "+format, args...)}
}

// behind says what a cluster lacks of having completed a commit and being healthy, or nothing.
// It names no commit, so that one which changes nothing for the waiting cluster is no news to that.
func behind(store *statestore.Store, commit string) string {
	status, err := reconcile.ReadStatus(store)
	var current *state.State
	if err == nil {
		current, err = store.Read()
	}
	switch {
	case errors.Is(err, state.ErrNoState):
		return "has not been created yet"
	case err != nil:
		return "has a state that cannot be read"
	case status.Paused != nil:
		return "is paused"
	}
	done, last := current.Completed, status.LastPass
	completed := current.Cluster.Phase == state.Running && done != nil && done.Commit == commit &&
		done.Render == component.RenderVersion
	// A pass records the completion before it knows how the hosts stand.
	judged := last != nil && (last.Commit == commit || completed && last.Digest == done.Digest)
	switch {
	case judged && !last.Succeeded():
		return fmt.Sprintf("is not well: the outcome of its last pass is %q", last.Outcome)
	case !judged || !completed:
		return "has not completed this commit yet"
	case len(status.Problems) > 0:
		return "is not well: " + status.Problems[0].Message
	}
	return ""
}
