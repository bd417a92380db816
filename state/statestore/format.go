package statestore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// stored is a state as it was read.
type stored struct {
	state *state.State
	sizes
}

// decode folds the journal into the state file. locate names files in errors.
func (i image) decode(locate func(string) string) (stored, error) {
	switch {
	case !i.exists && i.trace != "":
		return stored{}, damaged(locate(stateFile), fmt.Errorf("it is missing, but %s is there", i.trace))
	case !i.exists:
		return stored{}, fmt.Errorf(
			"%w: %s does not exist; if the cluster does, check --state or run `keelson state recover`",
			state.ErrNoState, locate(stateFile))
	}
	decoded, err := decodeState(locate(stateFile), i.state)
	if err != nil {
		return stored{}, err
	}
	size, err := fold(decoded, i.journal)
	if errors.Is(err, versioned.ErrNewer) {
		return stored{}, fmt.Errorf("%s: %w", locate(journalFile), err)
	}
	if err != nil {
		return stored{}, damaged(locate(journalFile), err)
	}
	return stored{decoded, sizes{stateSize: int64(len(i.state)), journalSize: size}}, nil
}

func decodeState(file string, data []byte) (*state.State, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, damaged(file, errors.New("it is empty"))
	}
	// The version comes first, as a newer format may give any field another shape.
	version, err := formatOf(data)
	if err != nil {
		return nil, damaged(file, err)
	}
	if version > state.FormatVersion {
		return nil, versioned.Newer(file, version, state.FormatVersion)
	}
	var found struct {
		state.State
		forwarding
	}
	if err := decodeStrictly(data, &found); err != nil {
		return nil, damaged(file, err)
	}
	if found.MovedTo != "" {
		return nil, fmt.Errorf("%w to %s, as %s says; give that as --state", state.ErrMoved, found.MovedTo, file)
	}
	if err := found.Check(); err != nil {
		return nil, damaged(file, err)
	}
	found.FormatVersion = state.FormatVersion
	return &found.State, nil
}

// header starts each journal entry, pass and request, because each can be
// written beside a state file of another release.
type header struct {
	FormatVersion int `json:"formatVersion"`
}

// decodeStrictly refuses an unknown key, which would be lost when the record is next written.
func decodeStrictly[Record any](data []byte, into *Record) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text follows its end")
	}
	return nil
}

func formatOf(data []byte) (int, error) {
	var head header
	if err := json.Unmarshal(data, &head); err != nil {
		return 0, err
	}
	if head.FormatVersion < 1 {
		return 0, errors.New("it has no formatVersion")
	}
	return head.FormatVersion, nil
}

func encodeState(s *state.State) ([]byte, error) {
	current := *s
	current.FormatVersion = state.FormatVersion
	data, err := json.MarshalIndent(current, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the state: %w", err)
	}
	return append(data, '\n'), nil
}

// fold applies the entries that are newer than the state, and returns the end
// of the last of them.
func fold(s *state.State, journal []byte) (int64, error) {
	var number, offset, end int
	var previous uint64
	for line := range bytes.Lines(journal) {
		number++
		offset += len(line)
		// A kill cuts the last line short; a power cut can leave a hole in it.
		if offset == len(journal) && (line[len(line)-1] != '\n' || bytes.IndexByte(line, 0) >= 0) {
			break
		}
		entry, err := decodeEntry(line)
		if err != nil {
			return 0, fmt.Errorf("line %d: %w", number, err)
		}
		if number == 1 {
			previous = min(s.Sequence, entry.Sequence-1)
		}
		if entry.Sequence != previous+1 {
			return 0, fmt.Errorf("line %d: entry %d follows entry %d", number, entry.Sequence, previous)
		}
		previous = entry.Sequence
		if entry.Sequence > s.Sequence {
			advance(s, entry)
			end = offset
		}
	}
	return int64(end), nil
}

func advance(s *state.State, entry state.Entry) {
	s.Apply(entry.Change)
	s.Sequence = entry.Sequence
}

func decodeEntry(line []byte) (state.Entry, error) {
	if err := versioned.Check("it", line, state.FormatVersion); err != nil {
		return state.Entry{}, err
	}
	var found struct {
		header
		state.Entry
	}
	if err := decodeStrictly(line, &found); err != nil {
		return state.Entry{}, err
	}
	entry := found.Entry
	if entry.Sequence == 0 {
		return state.Entry{}, errors.New("it has no sequence number")
	}
	return entry, entry.Change.Check()
}

// encodeEntry refuses an entry that would be read back as damage.
func encodeEntry(entry state.Entry) ([]byte, error) {
	// A nil list would be written as null, which reads back as no change.
	if objects := entry.Change.Objects; objects != nil && *objects == nil {
		entry.Change.Objects = &[]state.Object{}
	}
	line, err := json.Marshal(struct {
		header
		state.Entry
	}{header{state.FormatVersion}, entry})
	if err == nil {
		_, err = decodeEntry(line)
	}
	if err != nil {
		return nil, fmt.Errorf("the change %q cannot be recorded: %w", entry.Note, err)
	}
	return append(line, '\n'), nil
}

func damaged(file string, cause error) error {
	return fmt.Errorf("%w: %s: %w; run `keelson state recover` to restore a backup or rebuild it from the hosts",
		state.ErrDamaged, file, cause)
}
