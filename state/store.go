package state

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Options say where a state is kept.
type Options struct {
	// Location is a local folder. It need not exist yet.
	Location string
}

// Store is a place that holds a state. Reading it needs no lock, writes
// nothing, and is safe beside a running Writer.
type Store struct{ backend backend }

// Open returns the store at a location. It creates nothing.
func Open(options Options) (*Store, error) {
	if options.Location == "" {
		return nil, errors.New("the state has no location; name a folder with --state")
	}
	// The location is not quoted: a URL may hold a password.
	if strings.Contains(options.Location, "://") || strings.HasPrefix(options.Location, "git+") {
		return nil, errors.New("the state's location is a URL; name a local folder with --state")
	}
	dir, err := filepath.Abs(options.Location)
	if err != nil {
		return nil, fmt.Errorf("find the state folder %s: %w", options.Location, err)
	}
	return &Store{backend: &folder{dir: dir, disk: osDisk{}}}, nil
}

// Read returns the state, with its journal folded in. It fails with ErrNoState,
// ErrDamaged or ErrNewerFormat.
func (s *Store) Read() (*State, error) {
	found, err := s.load()
	return found.state, err
}

// rereads bounds how often a reader starts again because a writer got in its way.
const rereads = 20

func (s *Store) load() (stored, error) {
	var previous image
	for attempt := 1; ; attempt++ {
		current, err := s.backend.image()
		if err != nil {
			return stored{}, err
		}
		found, err := current.decode(s.backend.locate)
		// A writer that cuts off a torn line can look like damage, but not twice alike.
		settled := attempt > 1 && bytes.Equal(current.journal, previous.journal)
		if !errors.Is(err, ErrDamaged) || settled || attempt == rereads {
			return found, err
		}
		previous = current
	}
}

// Holder returns who has the lock, or nil when nobody does. Asking never gets
// in the way of Lock.
func (s *Store) Holder() (*Holder, error) { return s.backend.holder() }
