package statestore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

const progressFile = "progress.json"

// publisher keeps the progress of a pass, which is no part of the state: it need not be durable, it keeps no history,
// and it neither waits for the lease's other writes nor holds them up.
type publisher interface {
	publish(ctx context.Context, progress []byte) error
	// unpublish may leave the progress in place, since readers can tell that its pass has ended.
	unpublish()
}

// Progress returns what a pass has last published, or nil. That pass may have ended, or have been killed.
func (s *Store) Progress() (*state.Progress, error) {
	data, err := s.backend.progress()
	if err != nil {
		return nil, err
	}
	var progress state.Progress
	// What a power cut has torn, or a later release has written, only costs the display.
	if versioned.Check(progressFile, data, state.FormatVersion) == nil && json.Unmarshal(data, &progress) == nil {
		return &progress, nil
	}
	return nil, nil
}

// Presence is Holder, with the times of the last pass that made no commit. A directory has those in its last pass.
func (s *Store) Presence() (*state.Holder, state.Heartbeat, error) { return s.backend.presence() }

// Publish replaces the progress. Its failure harms neither the state nor the lock.
func (w *Writer) Publish(ctx context.Context, progress state.Progress) error {
	progress.Holder, progress.Updated = w.holder, time.Now().UTC()
	data, err := json.Marshal(struct {
		header
		state.Progress
	}{header{state.FormatVersion}, progress})
	if err != nil {
		return fmt.Errorf("encode the progress: %w", err)
	}
	to := w.publisher()
	if to == nil {
		return errClosed
	}
	return to.publish(ctx, append(data, '\n'))
}

// Unpublish is for when the pass is on record.
func (w *Writer) Unpublish() {
	if to := w.publisher(); to != nil {
		to.unpublish()
	}
}

func (w *Writer) publisher() publisher {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lease
}

func (d *directory) presence() (*state.Holder, state.Heartbeat, error) {
	holder, err := d.holder()
	return holder, state.Heartbeat{}, err
}

func (d *directory) progress() ([]byte, error) {
	data, _, err := readIfExists(d.locate(progressFile))
	return data, err
}

// holds asks as a reader would, since only the lease's other calls may touch its lock.
func (l *directoryLease) holds() bool {
	holder, _ := l.directory.holder()
	return holder != nil && holder.Is(l.holder)
}

// publish does not sync, which would make the journal wait for the disk.
func (l *directoryLease) publish(_ context.Context, progress []byte) error {
	if !l.holds() {
		return state.ErrLeaseLost
	}
	path := l.directory.locate(progressFile)
	return writeFailure(path, writeAtomically(unsyncedDisk{}, path, progress, 0o600))
}

func (l *directoryLease) unpublish() {
	if l.holds() {
		_ = os.Remove(l.directory.locate(progressFile))
	}
}

func (b *branch) progress() ([]byte, error) {
	current, err := b.fetchProgress(context.Background())
	if err != nil {
		return nil, err
	}
	return []byte(current.Message()), nil
}

func (b *branch) fetchProgress(ctx context.Context) (*git.Version, error) {
	known := b.lastProgress.Load()
	current, err := b.fetch(ctx, known)
	if err == nil {
		// What has been published since is no older.
		b.lastProgress.CompareAndSwap(known, current)
	}
	return current, err
}

// publish keeps the progress in the message of a commit with no parent and no files, so that only that commit is left
// over when the next replaces it.
func (l *branchLease) publish(ctx context.Context, progress []byte) error {
	b := l.branch
	push := func(over *git.Version) error {
		if held := b.held.Load(); held == nil || held.check() != nil {
			return state.ErrLeaseLost
		}
		next, err := over.Instead(string(progress), nil)
		if err == nil {
			err = l.push(ctx, next)
		}
		if err == nil {
			b.lastProgress.Store(next)
		}
		return err
	}
	if err := push(b.lastProgress.Load()); !errors.Is(err, git.ErrRefused) {
		return err
	}
	// An earlier holder has moved the ref, or a push whose answer was lost.
	current, err := b.fetchProgress(ctx)
	if err != nil {
		return err
	}
	return push(current)
}

func (*branchLease) unpublish() {}
