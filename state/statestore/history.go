package statestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

const (
	historyLimit = 200
	// historyBatch is how many bytes of passes are gathered for one write, which on a branch is a push.
	historyBatch = 8 << 20
)

func historyFile(number uint64) string {
	return path.Join(historyDir, fmt.Sprintf("%010d.json", number))
}

// History reads the recorded passes one at a time: each lists every host, so together they can be large.
// See WithHookOutput for the rest.
type History struct {
	store    *Store
	numbers  []uint64
	failures []error
}

// History lists the recorded passes.
func (s *Store) History() *History {
	history := &History{store: s}
	err := s.backend.refresh()
	if err == nil {
		history.numbers, err = s.historyNumbers()
	}
	history.failures = []error{err}
	return history
}

// Empty reports whether no pass is recorded.
func (h *History) Empty() bool { return len(h.numbers) == 0 }

// All gives the passes that can be read, oldest first.
func (h *History) All() iter.Seq[state.Pass] { return h.read(slices.All(h.numbers)) }

// Backward gives them newest first.
func (h *History) Backward() iter.Seq[state.Pass] { return h.read(slices.Backward(h.numbers)) }

// Err says what has been left out so far.
func (h *History) Err() error { return errors.Join(h.failures...) }

// check reads every pass.
func (h *History) check() error {
	h.All()(func(state.Pass) bool { return true })
	return h.Err()
}

func (h *History) read(numbers iter.Seq2[int, uint64]) iter.Seq[state.Pass] {
	return func(yield func(state.Pass) bool) {
		for _, number := range numbers {
			pass, err := readRecord[state.Pass](h.store.backend, historyFile(number))
			h.failures = append(h.failures, err)
			if pass != nil && !yield(*pass) {
				return
			}
		}
	}
}

// LastPass returns the newest pass, idle or not, or nil when there has been none.
func (s *Store) LastPass() (*state.Pass, error) {
	if err := s.backend.refresh(); err != nil {
		return nil, err
	}
	return readRecord[state.Pass](s.backend, lastPassFile)
}

func (s *Store) historyNumbers() ([]uint64, error) {
	names, err := s.backend.list(historyDir)
	var numbers []uint64
	for _, name := range names {
		number, err := strconv.ParseUint(strings.TrimSuffix(name, ".json"), 10, 64)
		if err == nil && path.Base(historyFile(number)) == name {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// readRecord returns nil for a file that is gone, as a writer may remove one at any time.
func readRecord[T state.Pass | state.Request](from backend, name string) (*T, error) {
	data, err := from.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := versioned.Check(from.locate(name), data, state.FormatVersion); err != nil {
		return nil, err
	}
	var record T
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w; delete it, the state does not depend on it",
			from.locate(name), err)
	}
	return &record, nil
}

// Record adds a pass to the history, which keeps the newest 200, and makes it
// the last pass. Its hooks' output goes to the secrets. It works on a missing or damaged state too.
func (w *Writer) Record(pass state.Pass) error { return w.record(slices.Values([]state.Pass{pass})) }

func (w *Writer) record(passes iter.Seq[state.Pass]) error {
	return w.unlessNewer(func() error {
		numbers, err := w.store.historyNumbers()
		if err != nil {
			return err
		}
		var edits []edit
		var gathered int
		var unsealed error
		var newest *state.Pass
		for pass := range passes {
			if gathered >= historyBatch {
				if err := w.lease.apply(edits...); err != nil {
					return err
				}
				edits, gathered = nil, 0
			}
			// The pass is recorded even if its hooks' output cannot be.
			output, err := w.sealHookOutput(pass)
			if err != nil {
				unsealed = fmt.Errorf("store the output of hooks: %w", err)
			}
			edits = append(edits, output...)
			next := uint64(1)
			if len(numbers) > 0 {
				next += numbers[len(numbers)-1]
			}
			data, err := encodePass(pass.ForHistory())
			if err != nil {
				return err
			}
			numbers, edits = append(numbers, next), append(edits, edit{historyFile(next), data})
			gathered += len(data)
			newest = &pass
		}
		if newest == nil {
			return nil
		}
		for _, number := range numbers[:max(0, len(numbers)-historyLimit)] {
			edits = append(edits, w.store.pruneHookOutput(number, *newest)...)
			edits = append(edits, edit{name: historyFile(number)})
		}
		last, err := encodePass(*newest)
		if err != nil {
			return err
		}
		return errors.Join(w.lease.apply(append(edits, edit{lastPassFile, last})...), unsealed)
	})
}

// Note makes a pass the last pass, and leaves the history alone. On a git
// branch it makes no commit, so other Stores see only its Heartbeat.
func (w *Writer) Note(pass state.Pass) error {
	data, err := encodePass(pass)
	if err != nil {
		return err
	}
	return w.unlessNewer(func() error { return w.lease.note(data, pass.Heartbeat()) })
}

// Revise is Note for a pass that every reader must see, as it has found the hosts changed.
func (w *Writer) Revise(pass state.Pass) error {
	data, err := encodePass(pass)
	if err != nil {
		return err
	}
	return w.unlessNewer(func() error { return w.lease.apply(edit{lastPassFile, data}) })
}

func encodePass(pass state.Pass) ([]byte, error) {
	data, err := json.Marshal(struct {
		header
		state.Pass
	}{header{state.FormatVersion}, pass.WithoutHookOutput()})
	if err != nil {
		return nil, fmt.Errorf("encode the pass: %w", err)
	}
	return append(data, '\n'), nil
}

// unlessNewer is exclusively for writes that do not depend on the loaded state.
func (w *Writer) unlessNewer(write func() error) error {
	return w.exclusively(func() error {
		if err := w.refusal(); errors.Is(err, versioned.ErrNewer) || errors.Is(err, state.ErrMoved) {
			return err
		}
		return write()
	})
}
