package statestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"keelson.dev/keelson/state"
)

// The holder keeps a flock on two files. The first decides who writes. The
// second says who that is, and is the only one that Holder probes: it is locked
// before it gets its name, so a probe can never stand in a writer's way.
const (
	lockFile   = "lock"
	holderFile = "holder.json"
)

// announceWait is how long the loser of a race gives the winner to say who it is.
const announceWait = 250 * time.Millisecond

// directoryLock is the open files. Go opens them close-on-exec, so no child inherits them.
type directoryLock struct{ lock, holder *os.File }

func (d *directory) acquire(holder state.Holder) (*directoryLock, error) {
	if err := makeDir(d.disk, d.locate(inboxDir)); err != nil {
		return nil, writeFailure(d.dir, err)
	}
	file, err := os.OpenFile(d.locate(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, writeFailure(d.locate(lockFile), err)
	}
	if err := d.contend(file); err != nil {
		file.Close()
		return nil, err
	}
	announcement, err := d.announce(holder)
	if err != nil {
		return nil, errors.Join(writeFailure(d.locate(holderFile), err), unlock(file))
	}
	return &directoryLock{lock: file, holder: announcement}, nil
}

func (d *directory) contend(file *os.File) error {
	deadline := time.After(announceWait)
	for retry := time.Tick(5 * time.Millisecond); ; {
		if taken, err := tryLock(file, unix.LOCK_EX); taken || err != nil {
			return err
		}
		if holder, err := d.holder(); err == nil && holder != nil {
			return &state.LockedError{Holder: *holder}
		}
		select {
		case <-retry:
		case <-deadline:
			return &state.LockedError{}
		}
	}
}

func (d *directory) announce(holder state.Holder) (*os.File, error) {
	data, err := json.Marshal(holder)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(d.dir, tempPrefix)
	if err != nil {
		return nil, err
	}
	// No sync: the file means nothing once its process is gone.
	err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), d.disk.write(file, append(data, '\n'), 0))
	if err == nil {
		err = d.disk.rename(file.Name(), d.locate(holderFile))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}

func (d *directory) holder() (*state.Holder, error) {
	file, err := os.Open(d.locate(holderFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, readFailure(err)
	}
	defer file.Close()
	if free, err := tryLock(file, unix.LOCK_SH); free || err != nil {
		return nil, err
	}
	var holder state.Holder
	if err := json.NewDecoder(file).Decode(&holder); err != nil {
		return nil, fmt.Errorf("the state is locked, but %s does not say by whom: %w", file.Name(), err)
	}
	return &holder, nil
}

func tryLock(file *os.File, how int) (bool, error) {
	err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w; keep the state on a file system that supports flock", file.Name(), err)
	}
	return true, nil
}

// unlock does not leave it to Close: a child between fork and exec shares the file.
func unlock(file *os.File) error {
	return errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_UN), file.Close())
}

// stands reports whether the locked file is still the one that others would lock.
func (l *directoryLock) stands() bool {
	held, err := l.lock.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(l.lock.Name())
	return err == nil && os.SameFile(held, current)
}

func (l *directoryLock) release() error { return errors.Join(unlock(l.holder), unlock(l.lock)) }
