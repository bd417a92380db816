package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockName    = ".lock"
	ignoreName  = ".gitignore"
	stagingName = ".partial"
	lockRetry   = 20 * time.Millisecond
)

// staging is where a snapshot is put together before it is renamed into the
// directory. Only the holder of the directory's lock has one, so whatever is found
// there was left by a killed process.
type staging struct {
	scratch, final directory
	lock           *flock.Flock
}

// begin creates the directory if need be, and waits for its lock.
func (d directory) begin(ctx context.Context) (*staging, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, diskFailure(err)
	}
	// A state directory may stand in a checkout, and snapshots are not encrypted.
	if err := os.WriteFile(d.path(ignoreName), []byte("*\n"), 0o600); err != nil {
		return nil, diskFailure(err)
	}
	// The directory's own entry must outlast a power cut too. Its parent may be unreadable.
	_ = directory(filepath.Dir(filepath.Clean(string(d)))).sync()
	s := &staging{scratch: directory(d.path(stagingName)), final: d, lock: flock.New(d.path(lockName))}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	if _, err := s.lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock %s: %w", d, diskFailure(err))
	}
	if err := os.RemoveAll(string(s.scratch)); err != nil {
		s.end()
		return nil, diskFailure(err)
	}
	return s, nil
}

// end may fail quietly: the next begin clears what is left.
func (s *staging) end() {
	_ = os.RemoveAll(string(s.scratch))
	_ = s.lock.Close()
}

// write creates and syncs one file.
func (s *staging) write(ctx context.Context, name string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(string(s.scratch), 0o700); err != nil {
		return diskFailure(err)
	}
	out, err := os.OpenFile(s.scratch.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return diskFailure(err)
	}
	w := &watchedWriter{ctx: ctx, to: out}
	if err := fill(w); err != nil || w.err != nil {
		_ = out.Close()
		return cmp.Or(diskFailure(w.err), err)
	}
	return diskFailure(errors.Join(out.Sync(), out.Close()))
}

// publish adds the small files to a written .db file, and moves all into place.
func (s *staging) publish(ctx context.Context, r record, sealed []byte) error {
	sidecars, err := r.sidecars(sealed)
	if err != nil {
		return err
	}
	for _, sidecar := range sidecars {
		if err := s.write(ctx, sidecar.name, func(w io.Writer) error {
			_, err := w.Write(sidecar.data)
			return err
		}); err != nil {
			return err
		}
	}
	// Only Fetch and Import get here with the name taken, and the file may be all that is left of something.
	data := r.name + dataSuffix
	err = os.Rename(s.final.path(data), s.final.path(r.name+damagedSuffix))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return diskFailure(err)
	}
	for _, sidecar := range sidecars {
		if err := s.move(sidecar.name); err != nil {
			return err
		}
	}
	return s.move(data)
}

// move syncs each rename, so that a power cut keeps their order.
func (s *staging) move(name string) error {
	if err := os.Rename(s.scratch.path(name), s.final.path(name)); err != nil {
		return diskFailure(err)
	}
	return s.final.sync()
}
