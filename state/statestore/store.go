// Package statestore keeps a state in a directory or on a git branch: the state file with its journal, the secrets,
// the history, the inbox of requests and the lock. It contacts no host and decides nothing.
package statestore

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"keelson.dev/keelson/state"
)

// Options say where a state is kept, and who may read its secrets.
type Options struct {
	// Location is a local directory, or git+URL#BRANCH. Neither the directory nor the branch need exist yet.
	Location string
	Git      GitOptions

	// Identities open encrypted secrets. A directory is encrypted for them only when a Writer is told to.
	Identities []age.Identity
	// Recipients become readers of encrypted secrets when a Writer loads the state.
	Recipients []age.Recipient

	// Check judges each state that is read, and its error makes that state damaged. It may be nil.
	Check func(*state.State) error
}

// GitOptions say how to reach the repository of a git+ location.
type GitOptions struct {
	Username, Token, CAFile    string
	SSHKeyFiles                []string
	Passphrase, KnownHostsFile string
	// AcceptNewHostKeys records the key of a server that has no entry yet.
	AcceptNewHostKeys bool
}

// Store is a place that holds a state. Reading it needs no lock, writes
// nothing, and is safe beside a running Writer.
type Store struct {
	backend    backend
	identities []age.Identity
	recipients []age.Recipient
	check      func(*state.State) error
}

// Open returns the store at a location. It creates nothing, and uses no network.
func Open(options Options) (*Store, error) {
	store := &Store{identities: options.Identities, recipients: options.Recipients, check: options.Check}
	// Errors do not quote the location: a URL may hold a password.
	switch location := options.Location; {
	case location == "":
		return nil, errors.New("the state has no location; name a directory with --state")
	case strings.HasPrefix(location, branchScheme):
		opened, err := openBranch(location, options.Git)
		if err != nil {
			return nil, err
		}
		store.backend = opened
	case strings.Contains(location, "://") || strings.HasPrefix(location, "git@"):
		return nil, errors.New(
			"the state's location is a URL; name a local directory with --state, or a branch as git+URL#BRANCH")
	default:
		dir, err := filepath.Abs(location)
		if err != nil {
			return nil, fmt.Errorf("find the state directory %s: %w", location, err)
		}
		store.backend = &directory{dir: dir, disk: osDisk{}}
	}
	return store, nil
}

// String gives the location in full, without credentials.
func (s *Store) String() string { return s.backend.String() }

// Branch names the git branch that holds the state. It is empty for a directory.
func (s *Store) Branch() string {
	if kept, ok := s.backend.(*branch); ok {
		return kept.name
	}
	return ""
}

// Read returns the state, with its journal folded in. It fails with ErrNoState,
// ErrDamaged, versioned.ErrNewer, ErrMoved or ErrUnreachable.
func (s *Store) Read() (*state.State, error) {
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
		if err == nil && s.check != nil {
			if fault := s.check(found.state); fault != nil {
				found, err = stored{}, damaged(s.backend.locate(stateFile), fault)
			}
		}
		// A writer that cuts off a torn line can look like damage, but not twice alike.
		settled := attempt > 1 && bytes.Equal(current.journal, previous.journal)
		if !errors.Is(err, state.ErrDamaged) || settled || attempt == rereads {
			return found, err
		}
		previous = current
	}
}

// Holder returns who has the lock, or nil when nobody does. Asking never gets
// in the way of Lock.
func (s *Store) Holder() (*state.Holder, error) {
	holder, _, err := s.backend.presence()
	return holder, err
}
