package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// directory is the local place. Reading it takes no lock, so it may be read-only.
type directory string

func (directory) label() string { return PlaceLocal }

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) files(_ context.Context, prefix string) ([]file, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	problems := []error{diskFailure(err)}
	var files []file
	for _, entry := range entries {
		found, is := dataFile(entry.Name())
		if !is || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		// Stat follows a link, which saves users from copying gigabytes.
		switch stat, err := os.Stat(d.path(entry.Name())); {
		case err == nil && stat.Mode().IsRegular():
			found.size = stat.Size()
			found.modified = stat.ModTime()
			files = append(files, found)
		case !errors.Is(err, fs.ErrNotExist):
			problems = append(problems, diskFailure(err))
		}
	}
	return files, errors.Join(problems...)
}

func (d directory) read(ctx context.Context, name string, to io.Writer) error {
	from, err := os.Open(d.path(name))
	if err != nil {
		return diskFailure(err)
	}
	defer from.Close()
	_, err = io.Copy(&watchedWriter{ctx: ctx, to: to}, from)
	return err
}

func (d directory) remove(_ context.Context, name string) error {
	if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return diskFailure(err)
	}
	return nil
}

func (d directory) sync() error {
	dir, err := os.Open(string(d))
	if err != nil {
		return diskFailure(err)
	}
	return diskFailure(errors.Join(dir.Sync(), dir.Close()))
}

func diskFailure(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; the disk is full: free some space and try again", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w; keep snapshots in a directory that this user can read and write", err)
	}
	return fmt.Errorf("%w; check the snapshot directory and its disk", err)
}
