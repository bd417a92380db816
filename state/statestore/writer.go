package statestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"keelson.dev/keelson/state"
)

// LockOptions say what others are told about the holder of the lock.
type LockOptions struct {
	// Loop tells them that the holder keeps running, and acts on the inbox.
	Loop bool
	// Recover is for a writer that will Replace the state, and so needs no key to the old one.
	Recover bool
}

// Writer is the one process that may change a state. It is safe for concurrent use.
type Writer struct {
	store  *Store
	holder state.Holder

	// writing is held across every write, and is taken before mu. Updates that
	// arrive meanwhile gather in pending.
	writing turn
	lease   lease
	exists  bool
	sizes

	mu sync.Mutex
	// durable is what the disk holds; working also has the edits on their way there.
	durable, working *state.State
	pending          *batch
	// unusable refuses changes until the next Load.
	unusable error
}

var errClosed = fmt.Errorf("the state's writer: %w", fs.ErrClosed)

// Lock makes the caller the only writer until Close or the end of its process.
// It does not wait: when another has the lock, it fails with a *LockedError.
// A missing or damaged state can be locked; Load reports it. One that has been
// moved cannot, nor one whose secrets no identity opens.
func (s *Store) Lock(options LockOptions) (*Writer, error) {
	if err := s.checkKey(options.Recover); err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		host = "an unnamed host"
	}
	holder := state.Holder{PID: os.Getpid(), Host: host, Since: time.Now().UTC(), Loop: options.Loop}
	lease, err := s.backend.lock(holder)
	if err != nil {
		return nil, err
	}
	w := &Writer{store: s, holder: holder, lease: lease, writing: make(turn, 1), pending: newBatch()}
	// Other errors are kept in the writer, for the first call that they concern.
	if err := w.reload(); errors.Is(err, state.ErrMoved) && !options.Recover {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// WhileHeld returns a context that ends, with ErrLeaseLost as its cause, while
// there is still time to stop before another writer can take over. If the lock
// has been lost already, it tries to take it again; Load must then come next.
func (w *Writer) WhileHeld(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := func() bool { return false }
	if err := w.exclusively(func() error {
		term := w.lease.term()
		stop = context.AfterFunc(term, func() { cancel(context.Cause(term)) })
		return context.Cause(term)
	}); err != nil {
		cancel(err)
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Load reads the state afresh, and makes a writer usable again after a failed
// write. With ErrNoState it also returns the empty state that the writer now holds.
// It lets the store's recipients read the secrets, if those are encrypted.
func (w *Writer) Load() (*state.State, error) {
	w.writing.take()
	defer w.writing.give()
	if w.lease == nil {
		return nil, errClosed
	}
	w.flush()
	err := w.reload()
	if err == nil {
		err = w.admitReaders()
	}
	if err != nil && !errors.Is(err, state.ErrNoState) {
		return nil, err
	}
	return w.Snapshot(), err
}

func (w *Writer) reload() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var found stored
	err := w.lease.renew()
	if err == nil {
		found, err = w.store.load()
	}
	if err != nil {
		found.state = state.Empty()
	}
	w.exists = err == nil
	w.sizes = found.sizes
	w.durable = found.state
	w.dropPending(errors.New("the state was read afresh before the change was written; try again"))
	w.unusable = err
	if errors.Is(err, state.ErrNoState) {
		w.unusable = nil
	}
	return err
}

// Snapshot returns a copy of the state with its own Hosts map. The records in
// it are shared, and must not be modified.
func (w *Writer) Snapshot() *state.State {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.durable.Clone()
}

// View shows the state without copying it. view must not keep or modify the
// state, nor call the writer.
func (w *Writer) View(view func(*state.State)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	view(w.durable)
}

// create writes the first state file: a journal or a secret without one is damage.
func (w *Writer) create() error {
	if w.exists {
		return nil
	}
	data, err := encodeState(state.Empty())
	if err == nil {
		err = w.lease.apply(edit{stateFile, data})
	}
	w.exists = err == nil
	return err
}

// exclusively runs write when no other write is under way.
func (w *Writer) exclusively(write func() error) error {
	w.writing.take()
	defer w.writing.give()
	if w.lease == nil {
		return errClosed
	}
	return write()
}

// whileUsable is exclusively for writes that build on the loaded state.
func (w *Writer) whileUsable(write func() error) error {
	return w.exclusively(func() error {
		if err := w.refusal(); err != nil {
			return err
		}
		return write()
	})
}

func (w *Writer) refusal() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.unusable
}

// Close gives up the lock. Closing twice does no harm.
func (w *Writer) Close() error {
	w.writing.take()
	defer w.writing.give()
	if w.lease == nil {
		return nil
	}
	w.flush()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unusable = errClosed
	w.dropPending(errClosed)
	lease := w.lease
	w.lease = nil
	return lease.release()
}
