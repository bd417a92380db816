package reconcile

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// commitCache spares the loop from reading a commit again that has not changed.
type commitCache struct {
	hash   string
	bundle *bundle.Bundle
}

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
		name := path.Clean(filepath.ToSlash(r.options.Path))
		if !fs.ValidPath(name) {
			return nil, commit.Hash, &bundle.InvalidError{Err: fmt.Errorf("--path %s is not inside the repository; give it from the repository's top", r.options.Path)}
		}
		loaded, err := bundle.Load(commit.FS(), name, name)
		if err != nil {
			return nil, commit.Hash, err
		}
		loaded.Commit = commit.Hash
		r.cache = commitCache{commit.Hash, loaded}
	}
	return r.cache.bundle, commit.Hash, nil
}

// stale reports whether the target is an ancestor of the accepted commit.
func (r *Reconciler) stale(ctx context.Context, target *bundle.Bundle, current *state.State) (bool, error) {
	if r.source == nil || target.Commit == "" || current.Accepted == nil || current.Accepted.Commit == "" || current.Accepted.Digest == target.Digest {
		return false, nil
	}
	return r.source.IsAncestor(ctx, target.Commit, current.Accepted.Commit)
}

// loadFile reads a cluster file that is not committed. What it names may stand anywhere in its checkout.
func loadFile(file string) (*bundle.Bundle, error) {
	absolute, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	top := filepath.Dir(absolute)
	for dir := top; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			top = dir
			break
		}
	}
	name, err := filepath.Rel(top, absolute)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(absolute); err != nil {
		return nil, &bundle.InvalidError{Err: err}
	}
	return bundle.Load(os.DirFS(top), filepath.ToSlash(name), file)
}

// Validate checks a cluster file with the files and add-ons that it names. It uses no network.
func Validate(file string) (*spec.Cluster, error) {
	loaded, err := loadFile(file)
	if err != nil {
		return nil, err
	}
	return loaded.Spec, nil
}

// lostError means that a part of the state is gone, so that no host may be touched.
func lostError(what string, cause error) error {
	// These say that nothing is gone, or name their own remedy.
	for _, kind := range []error{pki.ErrNewerFormat, state.ErrNewerFormat, state.ErrNoKey, state.ErrUnreachable, state.ErrDamaged} {
		if errors.Is(cause, kind) {
			return fmt.Errorf("%s cannot be read: %w", what, cause)
		}
	}
	return fmt.Errorf("%w: %s cannot be read: %w; run `keelson state recover` to restore a backup or rebuild it from the hosts", state.ErrDamaged, what, cause)
}

// accepted returns the accepted commit as it was stored, or nil if there is none.
func (r *Reconciler) accepted(current *state.State) (*bundle.Bundle, error) {
	if current.Accepted == nil {
		return nil, nil
	}
	data, err := r.store.Secret(bundle.SecretName(current.Accepted.Digest))
	var stored *bundle.Bundle
	if err == nil {
		stored, err = bundle.Decode(data)
	}
	if err != nil {
		return nil, lostError("the copy of the accepted commit", err)
	}
	stored.Commit = current.Accepted.Commit
	return stored, nil
}

func (r *Reconciler) storedKeys(clusterID string) (*pki.Keys, error) {
	data, err := r.store.Secret(pki.SecretName(clusterID))
	if err != nil {
		return nil, err
	}
	keys, err := pki.Parse(data)
	if err != nil {
		return nil, err
	}
	return keys, keys.Check()
}

// keys returns the cluster's keys, or when there is no cluster, fresh ones that are not stored.
func (r *Reconciler) keys(current *state.State) (*pki.Keys, error) {
	if !current.Cluster.Phase.Exists() {
		return pki.New(randomID(), time.Now())
	}
	keys, err := r.storedKeys(current.Cluster.ID)
	if err == nil && (keys.ClusterID != current.Cluster.ID || keys.Generation < current.Cluster.KeyGeneration) {
		err = errors.New("they are older than the state")
	}
	if err != nil {
		return nil, lostError("the cluster's keys", err)
	}
	return keys, nil
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

// secretsOf reads the variables that a cluster file names.
func secretsOf(cluster *spec.Cluster) (map[string]string, error) {
	secrets := map[string]string{}
	var missing []string
	for _, name := range cluster.SecretNames() {
		if secrets[name] = os.Getenv(name); secrets[name] == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return secrets, &bundle.InvalidError{Err: fmt.Errorf("the cluster file reads %s, which Keelson's environment lacks; set it, or take it out of the file", strings.Join(missing, ", "))}
	}
	return secrets, nil
}

// usable checks what a commit needs of this process.
func (r *Reconciler) usable(cluster *spec.Cluster) error {
	for _, hook := range cluster.Hooks {
		if hook.Where == spec.Local && !r.options.AllowLocalHooks {
			return &bundle.InvalidError{Err: fmt.Errorf(
				"the hook %q has where: local, which lets a commit run programs beside Keelson and its keys; start Keelson with --allow-local-hooks, or take the hook out", hook.Name)}
		}
	}
	_, err := secretsOf(cluster)
	return err
}

// snapshots opens the store beside the state. cluster may be nil.
func (r *Reconciler) snapshots(cluster *spec.Cluster) (*snapshot.Store, error) {
	dir, err := snapshotDir(r.store)
	if err != nil {
		return nil, err
	}
	options := snapshot.Options{Dir: dir, Recipients: r.options.AgeRecipients, Identities: r.options.AgeIdentities}
	if s3 := bucketOf(cluster); s3 != nil {
		options.S3, options.AccessKey, options.SecretKey = s3, os.Getenv(s3.AccessKey.FromEnv), os.Getenv(s3.SecretKey.FromEnv)
	}
	return snapshot.Open(options)
}

// snapshotDir is in the user's cache for a state in git, which cannot take files of that size.
func snapshotDir(store *state.Store) (string, error) {
	if store.Branch() == "" {
		return filepath.Join(store.String(), "snapshots"), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for snapshots: %w; set XDG_CACHE_HOME", err)
	}
	digest := sha256.Sum256([]byte(store.String()))
	return filepath.Join(cache, "keelson", "snapshots", hex.EncodeToString(digest[:12])), nil
}

func bucketOf(cluster *spec.Cluster) *spec.S3 {
	if cluster == nil || cluster.Etcd.Snapshots == nil {
		return nil
	}
	return cluster.Etcd.Snapshots.S3
}
