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

// directoryLease writes to a directory for as long as its lock stands.
type directoryLease struct {
	directory *directory
	holder    state.Holder
	lock      *directoryLock
}

func (d *directory) lock(holder state.Holder) (lease, error) {
	lock, err := d.acquire(holder)
	if err != nil {
		return nil, err
	}
	return &directoryLease{directory: d, holder: holder, lock: lock}, nil
}

func (l *directoryLease) renew() error {
	d := l.directory
	if !l.lock.stands() {
		lock, err := d.acquire(l.holder)
		if err != nil {
			return err
		}
		// The old files are out of the directory, so their locks guard nothing.
		_ = l.lock.release()
		l.lock = lock
	}
	d.sweep()
	if err := d.finishReplacement(); err != nil {
		return writeFailure(d.dir, err)
	}
	// A writer killed before its sync left entries that are about to be relied on.
	if journal := d.locate(journalFile); exists(journal) {
		return writeFailure(journal, errors.Join(syncPath(d.disk, journal), syncPath(d.disk, d.dir)))
	}
	return nil
}

// sweep removes what killed writers left half-written. What stays does no harm.
func (d *directory) sweep() {
	for _, dir := range []string{d.dir, d.locate(secretsDir), d.locate(historyDir)} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), tempPrefix) {
				_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

// write changes a file, unless the directory is no longer the one that was locked.
func (l *directoryLease) write(name string, change func(path string) error) error {
	if !l.lock.stands() {
		return fmt.Errorf("%s or its lock was deleted or replaced while in use, so %s was not written; "+
			"the next pass reads the directory afresh",
			l.directory.dir, name)
	}
	path := l.directory.locate(name)
	return writeFailure(path, change(path))
}

func (l *directoryLease) term() context.Context { return context.Background() }

func (l *directoryLease) apply(edits ...edit) (err error) {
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

func (l *directoryLease) note(pass []byte, _ state.Heartbeat) error { return l.put(lastPassFile, pass) }

func (l *directoryLease) put(name string, data []byte) error {
	return l.write(name, func(path string) error {
		if strings.HasPrefix(name, secretsDir+"/") {
			// A copy or an archive may have widened the mode.
			if err := os.Chmod(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return writeAtomically(l.directory.disk, path, data, 0o600)
	})
}

func (l *directoryLease) remove(name string) error {
	return l.write(name, func(path string) error { return removeDurably(l.directory.disk, path) })
}

func (l *directoryLease) appendJournal(write journalWrite) error {
	d, offset := l.directory, write.offset
	return l.write(journalFile, func(path string) error {
		info, err := os.Stat(path)
		if offset > 0 && (err != nil || info.Size() < offset) {
			return errors.New("it was deleted or cut short while in use")
		}
		if !exists(d.locate(stateFile)) {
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
		err = writeSynced(d.disk, file, write.lines, offset)
		if err == nil && offset == 0 {
			err = syncPath(d.disk, d.dir)
		}
		if err != nil {
			// Whole lines of a failed write would otherwise count at the next read.
			return errors.Join(err, file.Truncate(offset))
		}
		return nil
	})
}

func (l *directoryLease) release() error { return l.lock.release() }
