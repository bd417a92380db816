package statestore

import (
	"time"

	"keelson.dev/keelson/state"
)

// turn is a mutex that can be waited for in a select.
type turn chan struct{}

func (t turn) take() { t <- struct{}{} }

func (t turn) give() { <-t }

// batch is the entries that share one write and one sync.
type batch struct {
	entries []state.Entry
	lines   []byte
	// remarks are notes that change nothing. Git stores a file whole each time, so on
	// a branch they stay out of the journal, or every step would cost as much as all before it.
	remarks []string
	// done is closed when err says how the write went.
	done chan struct{}
	err  error
}

func newBatch() *batch { return &batch{done: make(chan struct{})} }

func (b *batch) end(err error) {
	b.err = err
	close(b.done)
}

func (b *batch) ended() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// sizes are those of the stored state, in bytes.
type sizes struct {
	// journalSize is where the next entry goes; zero when the journal adds nothing.
	stateSize, journalSize int64
	// repeated is how much of its journal a branch has stored more than once.
	repeated int64
}

// Update records the change that edit returns, and returns when it is on disk.
// edit sees every earlier change; it must not keep or modify the state, nor
// call the writer. A zero change with an empty note writes nothing. After a
// failed write the change is undone, and every Update fails until Load.
func (w *Writer) Update(note string, edit func(*state.State) state.Change) error {
	batch, err := w.enqueue(note, edit)
	if err != nil {
		return err
	}
	// Those whose batch another has written do not queue behind the sync of the next.
	select {
	case <-batch.done:
	case w.writing <- struct{}{}:
		defer w.writing.give()
		if !batch.ended() {
			w.flush()
		}
	}
	return batch.err
}

func (w *Writer) enqueue(note string, edit func(*state.State) state.Change) (*batch, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unusable != nil {
		return nil, w.unusable
	}
	change := edit(w.working)
	if change.IsZero() && note == "" {
		// The caller may rely on what edit saw, so it still waits for that to be on disk.
		return w.pending, nil
	}
	if change.IsZero() && w.store.Branch() != "" {
		w.pending.remarks = append(w.pending.remarks, note)
		return w.pending, nil
	}
	entry := state.Entry{Sequence: w.working.Sequence + 1, Time: time.Now().UTC(), Note: note, Change: change}
	line, err := encodeEntry(entry)
	if err != nil {
		return nil, err
	}
	advance(w.working, entry)
	w.pending.entries = append(w.pending.entries, entry)
	w.pending.lines = append(w.pending.lines, line...)
	return w.pending, nil
}

// flush writes the pending batch. The caller holds w.writing.
func (w *Writer) flush() {
	w.mu.Lock()
	current := w.pending
	w.pending = newBatch()
	w.mu.Unlock()

	if len(current.entries)+len(current.remarks) == 0 {
		current.end(nil)
		return
	}
	err := w.writeBatch(current)

	w.mu.Lock()
	defer w.mu.Unlock()
	defer current.end(err)
	if err != nil {
		w.unusable = err
		w.dropPending(err)
		return
	}
	for _, entry := range current.entries {
		advance(w.durable, entry)
	}
}

// writeBatch adds a batch to the journal. A branch stores the whole journal again each time, so
// once that has cost as much as the state file does, the same commit folds the older entries in.
func (w *Writer) writeBatch(current *batch) (err error) {
	if err := w.create(); err != nil {
		return err
	}
	write, after := journalWrite{lines: current.lines, remarks: current.remarks}, w.sizes
	if w.store.Branch() != "" && len(current.lines) > 0 {
		after.repeated += after.journalSize
	}
	if after.repeated > after.stateSize {
		if write.folded, err = encodeState(w.Snapshot()); err != nil {
			return err
		}
		after = sizes{stateSize: int64(len(write.folded))}
	}
	write.offset = after.journalSize
	if err := w.lease.appendJournal(write); err != nil {
		return err
	}
	after.journalSize += int64(len(write.lines))
	w.sizes = after
	return nil
}

// dropPending fails the edits that have not reached the disk. The caller holds w.writing and w.mu.
func (w *Writer) dropPending(cause error) {
	w.pending.end(cause)
	w.pending, w.working = newBatch(), w.durable.Clone()
}

// Checkpoint folds the journal into the state file. It writes nothing when
// there is nothing to fold.
func (w *Writer) Checkpoint() error {
	return w.whileUsable(func() error {
		if w.journalSize == 0 {
			return nil
		}
		data, err := encodeState(w.Snapshot())
		if err != nil {
			return err
		}
		// A journal that outlives this is harmless: readers skip what is folded in.
		if err = w.lease.apply(edit{stateFile, data}, edit{name: journalFile}); err == nil {
			w.sizes = sizes{stateSize: int64(len(data))}
		} else if found, failed := w.store.load(); failed == nil {
			// The state file may have been written all the same.
			w.sizes = found.sizes
		}
		return err
	})
}
