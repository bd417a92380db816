package git

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// OwnRefs is where Keelson keeps refs that are no branches. A clone does not
// fetch them, and they start no CI job.
const OwnRefs = "refs/keelson/"

// ErrRefused means that a push was turned down, and has changed nothing. After
// any other error, the push may have taken effect, or may still do so.
var ErrRefused = errors.New("the push was refused")

// readAttempts covers a ref that is replaced between being listed and being read.
const readAttempts = 4

// RefStore reads and moves refs of a repository. It keeps nothing on this
// machine, and is safe for concurrent use.
type RefStore struct {
	backend refBackend
	secrets []string
}

// refBackend is what differs between a local repository and a remote one.
type refBackend interface {
	fmt.Stringer
	// read fails with a transferError when another try may do better.
	read(ctx context.Context, known *Version) (*Version, error)
	push(ctx context.Context, versions []*Version) error
	// branches lists full names, of which some may stand twice.
	branches(ctx context.Context) ([]string, error)
}

// OpenRefStore checks the repository's address and credentials, and uses no network.
func OpenRefStore(options Options) (*RefStore, error) {
	if isRemote(options.Repo) {
		server, err := newEndpoint(options)
		return &RefStore{backend: server, secrets: server.secrets}, err
	}
	directory, err := localAt(options.Repo)
	return &RefStore{backend: directory}, err
}

// IsBranchName reports whether git would give a branch this name.
func IsBranchName(name string) bool {
	return name != "HEAD" && !strings.HasPrefix(name, "refs/") &&
		plumbing.NewBranchReferenceName(name).Validate() == nil
}

// String names the repository, without credentials.
func (s *RefStore) String() string { return s.backend.String() }

// Read returns the version that known's ref has now. It fetches only if that is another.
func (s *RefStore) Read(ctx context.Context, known *Version) (*Version, error) {
	for attempt := 1; ; attempt++ {
		current, err := s.backend.read(ctx, known)
		if err == nil {
			return current, nil
		}
		if !errors.As(err, &transferError{}) || ctx.Err() != nil || attempt == readAttempts {
			return nil, s.failure(err)
		}
	}
}

// Push moves each version's ref to it, provided that every one of them still
// has the version that the new one was made from. All move, or none does.
func (s *RefStore) Push(ctx context.Context, versions ...*Version) error {
	if err := s.backend.push(ctx, versions); err != nil {
		return s.failure(err)
	}
	return nil
}

func (s *RefStore) failure(err error) error {
	return fmt.Errorf("repository %s: %w", s, withoutSecrets(err, s.secrets))
}

func (v *Version) mayReplace(current plumbing.Hash) error {
	if current != v.replaces {
		return fmt.Errorf("%w: %s has moved", ErrRefused, v.ref)
	}
	return nil
}
