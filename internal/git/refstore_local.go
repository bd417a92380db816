package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const (
	// turnFile orders Keelson's own pushes. Unlike git's lock files, its lock ends with its holder.
	turnFile = "keelson-push"
	// abandoned is the age at which a ref's lock file is taken for a killed process's. git keeps one for milliseconds.
	abandoned = 30 * time.Second
)

func (l local) refStoreLayout(ctx context.Context) (layout, error) {
	if err := ctx.Err(); err != nil {
		return layout{}, err
	}
	dirs, err := l.layout()
	if errors.Is(err, ErrNoRepository) {
		err = fmt.Errorf("%w; check the path, or make one with `git init --bare`", ErrNoRepository)
	}
	return dirs, err
}

func (l local) read(ctx context.Context, known *Version) (*Version, error) {
	dirs, err := l.refStoreLayout(ctx)
	if err != nil {
		return nil, err
	}
	tip, err := dirs.lookup(known.ref)
	if err != nil || tip == known.hash {
		return known, err
	}
	stored := &objects{dir: dirs.common}
	current, err := loader(func(hash plumbing.Hash) (plumbing.EncodedObject, error) { return stored.load(hash) }).
		version(known.ref, tip)
	if err != nil {
		return nil, transferError{stored.explainMissing(err, tip)}
	}
	return current, nil
}

// push follows git's own protocol of lock files, so that git may work in the repository meanwhile.
func (l local) push(ctx context.Context, versions []*Version) error {
	dirs, err := l.refStoreLayout(ctx)
	if err != nil {
		return err
	}
	turn := flock.New(filepath.Join(dirs.common, turnFile), flock.SetPermissions(0o666))
	if _, err := turn.TryLockContext(ctx, 5*time.Millisecond); ctx.Err() != nil {
		return errors.Join(fmt.Errorf("wait for another Keelson's push: %w", ctx.Err()), turn.Close())
	} else if err != nil {
		return fmt.Errorf("%w: %w; run as a user who may write to the repository", ErrRefused, err)
	}
	defer turn.Close()

	var locks []string
	defer func() {
		for _, lock := range locks {
			_ = os.Remove(lock)
		}
	}()
	for _, version := range versions {
		lock, err := dirs.lockRef(version)
		if err == nil {
			locks = append(locks, lock)
			err = dirs.prepare(version)
		}
		if err != nil && !errors.Is(err, ErrRefused) {
			err = fmt.Errorf("%w: %w", ErrRefused, err)
		}
		if err != nil {
			return err
		}
	}
	for _, version := range versions {
		lock := locks[0]
		if err := os.Rename(lock, strings.TrimSuffix(lock, ".lock")); err != nil {
			return err
		}
		locks = locks[1:]
		if err := dirs.syncUpFrom(lock); err != nil {
			return err
		}
		if version.orphan && !version.replaces.IsZero() && version.replaces != version.hash {
			// Nothing else collects the garbage of a repository in which git never runs.
			_ = os.Remove(dirs.looseFile(version.replaces))
		}
	}
	return nil
}

// lockRef makes the ref's lock file, with the new hash in it.
func (l layout) lockRef(version *Version) (string, error) {
	lock := filepath.Join(l.common, filepath.FromSlash(version.ref)) + ".lock"
	if err := os.MkdirAll(filepath.Dir(lock), 0o777); err != nil {
		return "", err
	}
	if info, err := os.Stat(lock); err == nil && time.Since(info.ModTime()) > abandoned {
		_ = os.Remove(lock)
	}
	file, err := os.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("another process has locked %s; try again", version.ref)
	}
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintln(file, version.hash)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(lock))
	}
	return lock, nil
}

// prepare checks that the locked ref may move, and stores the objects.
func (l layout) prepare(version *Version) error {
	current, err := l.lookup(version.ref)
	if err != nil {
		return err
	}
	if err := version.mayReplace(current); err != nil {
		return err
	}
	if l.checkedOut(version.ref) {
		return fmt.Errorf("%s is checked out; use a branch that no working tree has", version.ref)
	}
	for _, object := range version.fresh {
		if err := l.store(object); err != nil {
			return err
		}
	}
	return nil
}

func (l layout) checkedOut(ref string) bool {
	var dirs []string
	if l.settings().Section("core").Option("bare") != "true" {
		dirs = append(dirs, l.common)
	}
	// A repository without linked worktrees has no such directory.
	worktrees, _ := os.ReadDir(filepath.Join(l.common, "worktrees"))
	for _, worktree := range worktrees {
		dirs = append(dirs, filepath.Join(l.common, "worktrees", worktree.Name()))
	}
	for _, dir := range dirs {
		if head, err := readRef(dir, plumbing.HEAD); err == nil && head.Target().String() == ref {
			return true
		}
	}
	return false
}

func (l layout) looseFile(hash plumbing.Hash) string {
	return filepath.Join(l.common, "objects", hash.String()[:2], hash.String()[2:])
}

// store syncs the object, which go-git's storage does not.
func (l layout) store(object *plumbing.MemoryObject) error {
	path := l.looseFile(object.Hash())
	// As in git, a new time keeps an unreachable copy from being pruned.
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return nil
	}
	content, err := object.Reader()
	if err != nil {
		return err
	}
	var loose bytes.Buffer
	writer := objfile.NewWriter(&loose)
	if err := writer.WriteHeader(object.Type(), object.Size()); err != nil {
		return err
	}
	_, err = io.Copy(writer, content)
	if err := errors.Join(err, writer.Close(), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, loose.Bytes(), 0o444,
		renameio.WithTempDir(filepath.Join(l.common, "objects"))); err != nil {
		return err
	}
	return l.syncUpFrom(path)
}

// syncUpFrom makes a file's name durable, with those of the directories that may have been made for it.
func (l layout) syncUpFrom(path string) error {
	for dir := filepath.Dir(path); len(dir) > len(l.common); dir = filepath.Dir(dir) {
		file, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
