package statestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// tempPrefix marks a file that is not in use yet.
const tempPrefix = ".tmp-"

// disk is the calls on which durability rests, so that tests can fail each one.
type disk interface {
	write(file *os.File, data []byte, offset int64) error
	sync(file *os.File) error
	rename(from, to string) error
}

type osDisk struct{}

func (osDisk) write(file *os.File, data []byte, offset int64) error {
	_, err := file.WriteAt(data, offset)
	return err
}

func (osDisk) sync(file *os.File) error { return file.Sync() }

func (osDisk) rename(from, to string) error { return os.Rename(from, to) }

// unsyncedDisk is for a file that need not outlast a power cut.
type unsyncedDisk struct{ osDisk }

func (unsyncedDisk) sync(*os.File) error { return nil }

func writeAtomically(d disk, path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := makeDir(d, dir); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, tempPrefix)
	if err != nil {
		return err
	}
	err = errors.Join(file.Chmod(mode), writeSynced(d, file, data, 0), file.Close())
	if err == nil {
		err = d.rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return syncPath(d, dir)
}

func writeSynced(d disk, file *os.File, data []byte, offset int64) error {
	if err := d.write(file, data, offset); err != nil {
		return err
	}
	return d.sync(file)
}

func removeDurably(d disk, path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return syncPath(d, filepath.Dir(path))
}

// makeDir creates a private directory, with its parents, so that it outlasts a power cut.
func makeDir(d disk, dir string) error {
	if exists(dir) {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeDir(d, parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncPath(d, parent)
}

func syncPath(d disk, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.sync(file)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func readIfExists(path string) (data []byte, found bool, err error) {
	data, err = os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return data, err == nil, readFailure(err)
}

func readFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("read the state: %w; run as the user who owns the state directory", err)
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("read the state: %w; --state must name a directory", err)
	}
	return fmt.Errorf("read the state: %w", err)
}

func writeFailure(path string, err error) error {
	remedy := "check the disk and try again"
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		remedy = "the disk is full: free some space and try again"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		remedy = "--state must name a directory that this user can write to"
	}
	return fmt.Errorf("cannot write %s: %w; %s", path, err, remedy)
}
