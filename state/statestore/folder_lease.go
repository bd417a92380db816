package statestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"keelson.dev/keelson/state"
)

// folderLease writes to a folder for as long as its lock stands.
type folderLease struct {
	folder *folder
	holder state.Holder
	lock   *folderLock
}

func (f *folder) lock(holder state.Holder) (lease, error) {
	lock, err := f.acquire(holder)
	if err != nil {
		return nil, err
	}
	return &folderLease{folder: f, holder: holder, lock: lock}, nil
}

func (l *folderLease) renew() error {
	f := l.folder
	if !l.lock.stands() {
		lock, err := f.acquire(l.holder)
		if err != nil {
			return err
		}
		// The old files are out of the folder, so their locks guard nothing.
		_ = l.lock.release()
		l.lock = lock
	}
	f.sweep()
	if err := f.finishReplacement(); err != nil {
		return writeFailure(f.dir, err)
	}
	// A writer killed before its sync left entries that are about to be relied on.
	if journal := f.locate(journalFile); exists(journal) {
		return writeFailure(journal, errors.Join(syncPath(f.disk, journal), syncPath(f.disk, f.dir)))
	}
	return nil
}

// sweep removes what killed writers left half-written. What stays does no harm.
func (f *folder) sweep() {
	for _, dir := range []string{f.dir, f.locate(secretsDir), f.locate(historyDir)} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), tempPrefix) {
				_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

// write changes a file, unless the folder is no longer the one that was locked.
func (l *folderLease) write(name string, change func(path string) error) error {
	if !l.lock.stands() {
		return fmt.Errorf("%s or its lock was deleted or replaced while in use, so %s was not written; the next pass reads the folder afresh",
			l.folder.dir, name)
	}
	path := l.folder.locate(name)
	return writeFailure(path, change(path))
}

func (l *folderLease) heldLease() context.Context { return context.Background() }

func (l *folderLease) apply(edits ...edit) (err error) {
	for _, edit := range edits {
		if edit.data == nil {
			err = l.remove(edit.name)
		} else {
			err = l.put(edit.name, edit.data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *folderLease) note(pass []byte) error { return l.put(lastPassFile, pass) }

func (l *folderLease) put(name string, data []byte) error {
	return l.write(name, func(path string) error {
		if strings.HasPrefix(name, secretsDir+"/") {
			// A copy or an archive may have widened the mode.
			if err := os.Chmod(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return writeAtomically(l.folder.disk, path, data, 0o600)
	})
}

func (l *folderLease) remove(name string) error {
	return l.write(name, func(path string) error { return removeDurably(l.folder.disk, path) })
}

func (l *folderLease) appendJournal(write journalWrite) error {
	f, offset := l.folder, write.offset
	return l.write(journalFile, func(path string) error {
		info, err := os.Stat(path)
		if offset > 0 && (err != nil || info.Size() < offset) {
			return errors.New("it was deleted or cut short while in use")
		}
		if !exists(f.locate(stateFile)) {
			return errors.New(stateFile + " was deleted while in use")
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := file.Truncate(offset); err != nil {
			return err
		}
		err = writeSynced(f.disk, file, write.lines, offset)
		if err == nil && offset == 0 {
			err = syncPath(f.disk, f.dir)
		}
		if err != nil {
			// Whole lines of a failed write would otherwise count at the next read.
			return errors.Join(err, file.Truncate(offset))
		}
		return nil
	})
}

func (l *folderLease) release() error { return l.lock.release() }
