package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"keelson.dev/keelson/spec"
)

// stored is a state as it was read.
type stored struct {
	state *State
	sizes
}

func emptyState() *State {
	return &State{FormatVersion: FormatVersion, Hosts: map[string]Host{}}
}

// clone copies the state and its map of hosts, and shares the records.
func (s *State) clone() *State {
	clone := *s
	clone.Hosts = make(map[string]Host, len(s.Hosts))
	maps.Copy(clone.Hosts, s.Hosts)
	return &clone
}

// decode folds the journal into the state file. locate names files in errors.
func (i image) decode(locate func(string) string) (stored, error) {
	switch {
	case !i.exists && i.trace != "":
		return stored{}, damaged(locate(stateFile), fmt.Errorf("it is missing, but %s is there", i.trace))
	case !i.exists:
		return stored{}, fmt.Errorf("%w: %s does not exist; if the cluster does, check --state or run `keelson state recover`",
			ErrNoState, locate(stateFile))
	}
	state, err := decodeState(locate(stateFile), i.state)
	if err != nil {
		return stored{}, err
	}
	size, err := state.fold(i.journal)
	if errors.Is(err, ErrNewerFormat) {
		return stored{}, fmt.Errorf("%s: %w", locate(journalFile), err)
	}
	if err != nil {
		return stored{}, damaged(locate(journalFile), err)
	}
	return stored{state, sizes{stateSize: int64(len(i.state)), journalSize: size}}, nil
}

func decodeState(file string, data []byte) (*State, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, damaged(file, errors.New("it is empty"))
	}
	// The version comes first, as a newer format may give any field another shape.
	version, err := formatOf(data)
	if err != nil {
		return nil, damaged(file, err)
	}
	if version > FormatVersion {
		return nil, newerFormat(file, version, FormatVersion)
	}
	var found struct {
		State
		forwarding
	}
	if err := decodeStrictly(data, &found); err != nil {
		return nil, damaged(file, err)
	}
	if found.MovedTo != "" {
		return nil, fmt.Errorf("%w to %s, as %s says; give that as --state", ErrMoved, found.MovedTo, file)
	}
	if err := found.check(); err != nil {
		return nil, damaged(file, err)
	}
	found.FormatVersion = FormatVersion
	return &found.State, nil
}

// header starts each journal entry, pass and request, because each can be
// written beside a state file of another release.
type header struct {
	FormatVersion int `json:"formatVersion"`
}

// refuseNewer leaves what has no version to be judged by its decoder.
func refuseNewer(what string, data []byte) error {
	if version, _ := formatOf(data); version > FormatVersion {
		return newerFormat(what, version, FormatVersion)
	}
	return nil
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

func encodeState(state *State) ([]byte, error) {
	versioned := *state
	versioned.FormatVersion = FormatVersion
	data, err := json.MarshalIndent(versioned, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the state: %w", err)
	}
	return append(data, '\n'), nil
}

// fold applies the entries that are newer than the state, and returns the end
// of the last of them.
func (s *State) fold(journal []byte) (int64, error) {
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
			s.advance(entry)
			end = offset
		}
	}
	return int64(end), nil
}

func (s *State) advance(entry Entry) {
	s.Apply(entry.Change)
	s.Sequence = entry.Sequence
}

func decodeEntry(line []byte) (Entry, error) {
	if err := refuseNewer("it", line); err != nil {
		return Entry{}, err
	}
	var found struct {
		header
		Entry
	}
	if err := decodeStrictly(line, &found); err != nil {
		return Entry{}, err
	}
	entry := found.Entry
	if entry.Sequence == 0 {
		return Entry{}, errors.New("it has no sequence number")
	}
	return entry, entry.Change.check()
}

// encodeEntry refuses an entry that would be read back as damage.
func encodeEntry(entry Entry) ([]byte, error) {
	// A nil list would be written as null, which reads back as no change.
	if objects := entry.Change.Objects; objects != nil && *objects == nil {
		entry.Change.Objects = &[]Object{}
	}
	line, err := json.Marshal(struct {
		header
		Entry
	}{header{FormatVersion}, entry})
	if err == nil {
		_, err = decodeEntry(line)
	}
	if err != nil {
		return nil, fmt.Errorf("the change %q cannot be recorded: %w", entry.Note, err)
	}
	return append(line, '\n'), nil
}

func (s *State) check() error {
	if s.Hosts == nil {
		return errors.New("it has no hosts field")
	}
	whole := Change{Cluster: &s.Cluster, Accepted: s.Accepted, Hosts: make(map[string]*Host, len(s.Hosts))}
	for name, host := range s.Hosts {
		whole.Hosts[name] = &host
	}
	return whole.check()
}

// check looks at each record alone, so sound changes keep a sound state sound.
func (c Change) check() error {
	if c.Cluster != nil {
		if err := c.Cluster.check(); err != nil {
			return err
		}
	}
	if c.Accepted != nil && c.Accepted.Spec == nil {
		return errors.New("the accepted commit has no spec")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		if host := c.Hosts[name]; host != nil {
			if err := host.check(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c Cluster) check() error {
	switch {
	case !slices.Contains([]Phase{"", Creating, Running, RollingBack, RolledBack, Destroying, Destroyed}, c.Phase):
		return fmt.Errorf("the phase %q is unknown", c.Phase)
	case c.Phase.Exists() && c.ID == "":
		return fmt.Errorf("the cluster is %s, but has no ID", c.Phase)
	case c.Generation < 0 || c.KeyGeneration < 0:
		return errors.New("a generation is negative")
	}
	return nil
}

func (h Host) check(name string) error {
	if h.Entry.Name != name {
		return fmt.Errorf("the record of host %q is named %q", name, h.Entry.Name)
	}
	for role, status := range h.Roles {
		if !slices.Contains(spec.Roles(), role) {
			return fmt.Errorf("host %q has the unknown role %q", name, role)
		}
		if !slices.Contains([]RoleStatus{Founding, Joining, Up, Active, Leaving, Aborted}, status) {
			return fmt.Errorf("host %q has the unknown status %q as %s", name, status, role)
		}
	}
	return nil
}
