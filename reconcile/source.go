package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/chart"
	"keelson.dev/keelson/internal/loader"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// commitCache spares the loop from reading a commit again that has not changed.
type commitCache struct {
	hash   string
	bundle *bundle.Bundle
	// incomplete is set where a chart or a key was lacking.
	incomplete bool
}

func (r *Reconciler) loader() loader.Loader {
	charts := &chart.Store{Artifacts: r.options.Artifacts, Download: true}
	return loader.Loader{Identities: r.options.AgeIdentities, Charts: charts}
}

// ErrDeleted is said of the file of one of a repository's clusters.
var ErrDeleted = errors.New("is not in the commit. That destroys nothing, and a cluster without a file is only " +
	"repaired. Put the file back; or if it has moved, move its state along with `keelson state move`; " +
	"or if the cluster and its data are no longer wanted, run `keelson destroy`")

// head reads the followed commit. It returns the commit's hash even when its content is at fault.
func (r *Reconciler) head(ctx context.Context) (*bundle.Bundle, string, error) {
	if r.source == nil {
		return nil, "", errors.New("there is no repository to read; name one with --repo")
	}
	commit, err := r.source.Head(ctx)
	if err != nil {
		return nil, "", err
	}
	if err := r.source.Verify(commit); err != nil {
		return nil, commit.Hash, err
	}
	if r.cache.hash != commit.Hash {
		name, err := r.options.pathInTree()
		if err != nil {
			return nil, commit.Hash, err
		}
		var loaded *bundle.Bundle
		err = r.source.ReadFiles(commit, func(files fs.FS) (err error) {
			if _, err := fs.Lstat(files, name); errors.Is(err, fs.ErrNotExist) && r.options.Siblings != nil {
				return &bundle.InvalidError{Err: fmt.Errorf("%s %w", name, ErrDeleted)}
			}
			loaded, err = r.loader().Commit(ctx, files, name, name)
			return err
		})
		if err != nil {
			return nil, commit.Hash, err
		}
		loaded.Commit, loaded.Time = commit.Hash, commit.Time.UTC()
		r.cache = commitCache{hash: commit.Hash, bundle: loaded}
	}
	return r.cache.bundle, commit.Hash, nil
}

func (r *Reconciler) fileOrHead(ctx context.Context, file string) (*bundle.Bundle, error) {
	if file != "" {
		return loadFile(ctx, r.loader(), file)
	}
	target, _, err := r.head(ctx)
	return target, err
}

// pathInTree is the cluster file's name in a commit.
func (o Options) pathInTree() (string, error) {
	name := path.Clean(filepath.ToSlash(o.Path))
	if !fs.ValidPath(name) {
		return "", &bundle.InvalidError{
			Err: fmt.Errorf("--path %s is not inside the repository; give it from the repository's top", o.Path),
		}
	}
	return name, nil
}

// history tells how the target stands to the accepted commit.
func (r *Reconciler) history(ctx context.Context, target *bundle.Bundle, current *state.State) (diff.History, error) {
	accepted := current.Accepted
	if r.source == nil || target.Commit == "" || accepted == nil || accepted.Commit == "" ||
		accepted.Commit == target.Commit {
		return diff.Descendant, nil
	}
	// A no means walking the whole history, so the question whose answer is mostly a quick yes comes first.
	if follows, err := r.source.IsAncestor(ctx, accepted.Commit, target.Commit); follows || err != nil {
		return diff.Descendant, err
	}
	if precedes, err := r.source.IsAncestor(ctx, target.Commit, accepted.Commit); precedes || err != nil {
		return diff.Ancestor, err
	}
	return diff.Unrelated, nil
}

// loadFile reads a cluster file that is not committed. What it names may stand anywhere in its checkout.
func loadFile(ctx context.Context, with loader.Loader, file string) (*bundle.Bundle, error) {
	found, err := loader.OnDisk(file)
	if err != nil {
		return nil, &bundle.InvalidError{Err: err}
	}
	return with.File(ctx, found)
}

// secretsOf reads the variables that a cluster file names.
func secretsOf(cluster *spec.Cluster) (map[string]string, error) {
	secrets := map[string]string{}
	var missing []string
	for _, name := range cluster.SecretNames() {
		secrets[name] = os.Getenv(name)
		if secrets[name] == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return secrets, &bundle.InvalidError{
			Err: fmt.Errorf("the cluster file reads %s, which Keelson's environment lacks; set it, "+
				"or take it out of the file", strings.Join(missing, ", ")),
		}
	}
	return secrets, nil
}

func isLocal(hook spec.Hook) bool { return hook.Where == spec.Local }

// usable checks what a commit needs of this process.
func (r *Reconciler) usable(cluster *spec.Cluster) error {
	_, unset := secretsOf(cluster)
	return cmp.Or(r.allowsHooks(cluster), unset)
}

func (r *Reconciler) allowsHooks(cluster *spec.Cluster) error {
	for _, hook := range cluster.Hooks {
		if isLocal(hook) && !r.options.AllowLocalHooks {
			return &bundle.InvalidError{Err: fmt.Errorf(
				"the hook %q has where: local, which lets a commit run programs beside Keelson and its keys; "+
					"start Keelson with --allow-local-hooks, or take the hook out", hook.Name)}
		}
	}
	return nil
}
