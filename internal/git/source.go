// Package git reads commits from a local or remote repository, and keeps files
// on refs of Keelson's own. It never runs the git program, and never looks at
// a working tree. Only a RefStore writes. No credential leaves it in an error.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// The errors that callers tell apart.
var (
	ErrUnknownRevision = errors.New("unknown revision")
	ErrNoRepository    = errors.New("it is not a git repository")
	ErrAmbiguous       = errors.New("ambiguous revision")
	ErrSignature       = errors.New("not signed by a trusted key")
)

// UnreadableError means that a Source gave no commit: the repository is down,
// turns us away, or lacks the revision. Its text is one line.
type UnreadableError struct {
	// Repository has no credentials in it.
	Repository string
	Err        error
}

func (e *UnreadableError) Error() string {
	return printable(fmt.Sprintf("repository %s: %v", e.Repository, e.Err))
}

func (e *UnreadableError) Unwrap() error { return e.Err }

// Options say where a repository is, how to reach it, and whose commits count.
type Options struct {
	// Repo is a path, a file:// URL or a remote URL.
	Repo string
	// Ref is the revision that Head follows; by default, the repository's HEAD.
	Ref string
	// Unwatched is a branch whose moves Watch does not report, nor those of the branches below it.
	Unwatched string
	// CacheDir holds a directory for each remote; by default, keelson/git in the user's cache.
	CacheDir string

	// Token is the password for HTTP and HTTPS. CAFile adds to the system's CAs.
	Token, Username, CAFile string

	// SSHKeyFiles are offered before the agent's keys. Passphrase opens encrypted ones.
	SSHKeyFiles                []string
	Passphrase, KnownHostsFile string
	// AcceptNewHostKeys records the key of a server that has no entry yet.
	AcceptNewHostKeys bool

	// AllowedSigners and GPGKeyring are the files that Verify checks against.
	AllowedSigners, GPGKeyring string
}

// Source is a repository. It is safe for concurrent use.
type Source struct {
	ref        string
	unwatched  string
	repository repository
	trust      trust
	heads      *heads
	// shared is set for the result of Share.
	shared   bool
	lastHead atomic.Pointer[Description]
}

// repository is what differs between a local repository and a remote one.
type repository interface {
	fmt.Stringer
	resolve(ctx context.Context, wanted revision) (*Commit, error)
	// objects gives what is at hand, without the network.
	objects() (*objects, error)
	shallow() bool
	watch(ctx context.Context, unwatched string) (<-chan struct{}, error)
}

// Commit is one commit, and the way to its files.
type Commit struct {
	Hash    string
	Subject string
	// Branch is set where the revision was a branch, or the HEAD of a checkout that is on one.
	Branch string
	// Time is when it was committed.
	Time time.Time

	object  *object.Commit
	objects *objects
}

// FS returns the commit's files. It is safe for concurrent use, and follows
// symbolic links only inside the repository.
func (c *Commit) FS() fs.FS { return c.tree() }

func (c *Commit) tree() *treeFS {
	return &treeFS{objects: c.objects, root: c.object.TreeHash, time: c.Time}
}

// ReadFiles hands a commit's files to read. If the repository could not give one that read asked for, as in a
// partial clone, the result is an UnreadableError, whatever read made of it: that says nothing about the commit.
func (s *Source) ReadFiles(commit *Commit, read func(fs.FS) error) error {
	tree := commit.tree()
	err := read(tree)
	if fault := tree.fault.Load(); fault != nil {
		return &UnreadableError{Repository: s.String(), Err: commit.objects.explainMissing(*fault, commit.object.Hash)}
	}
	return err
}

var (
	urlForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	// As for git, a colon before the first slash makes [user@]host:path.
	scpForm = regexp.MustCompile(`^(?:([^/]+)@)?(\[[^/\]]+\]|[^/:@]+):(.*)$`)
	fileURL = regexp.MustCompile(`^(?i)file://(?:localhost)?(/.*)$`)
)

func isRemote(repo string) bool {
	return !fileURL.MatchString(repo) && (urlForm.MatchString(repo) || scpForm.MatchString(repo))
}

// Open checks the options, and uses no network. A repository that is not there
// is reported by Head, so that other work can go on without it.
func Open(options Options) (*Source, error) {
	source := &Source{
		ref:       cmp.Or(options.Ref, "HEAD"),
		unwatched: options.Unwatched,
		heads:     &heads{turn: make(chan struct{}, 1)},
		trust:     trust{allowedSigners: options.AllowedSigners, gpgKeyring: options.GPGKeyring},
	}
	if _, err := parseRevision(source.ref); err != nil {
		return nil, err
	}
	var err error
	switch repo := options.Repo; {
	case repo == "":
		err = errors.New("no repository is given; name a path or a URL with --repo")
	case isRemote(repo):
		source.repository, err = newRemote(options)
	default:
		source.repository, err = newLocal(repo, source.trust)
	}
	if err != nil {
		return nil, err
	}
	if _, err := source.trust.load(); err != nil {
		return nil, err
	}
	return source, nil
}

// String names the repository, without credentials.
func (s *Source) String() string { return s.repository.String() }

// Head returns the commit that the followed ref names now.
func (s *Source) Head(ctx context.Context) (*Commit, error) {
	commit, err := s.readHead(ctx)
	if err == nil {
		s.lastHead.Store(commit.describe())
	}
	return commit, err
}

// Resolve returns the commit that a revision names: a branch, a tag, a hash or
// HEAD, followed by any of ~N, ^N and ^{commit}. A full hash that has been
// fetched before needs no network.
func (s *Source) Resolve(ctx context.Context, revision string) (*Commit, error) {
	wanted, err := parseRevision(revision)
	if err != nil {
		return nil, err
	}
	return s.resolve(ctx, wanted)
}

// ResolveBase is Resolve for a commit that is only compared with. A branch that a clone has not checked out
// then means the remote's, as to `git checkout`.
func (s *Source) ResolveBase(ctx context.Context, revision string) (*Commit, error) {
	wanted, err := parseRevision(revision)
	if err != nil {
		return nil, err
	}
	wanted.orTracking = true
	return s.resolve(ctx, wanted)
}

func (s *Source) resolve(ctx context.Context, wanted revision) (*Commit, error) {
	commit, err := s.repository.resolve(ctx, wanted)
	if err != nil {
		return nil, &UnreadableError{Repository: s.String(), Err: err}
	}
	return commit, nil
}

// IsAncestor reports whether one commit came before another; both are full
// hashes. It uses no network. It is false for the same commit, and when either
// is unknown, as after a force push or in a shallow clone.
func (s *Source) IsAncestor(ctx context.Context, ancestor, descendant string) (bool, error) {
	if !plumbing.IsHash(ancestor) || !plumbing.IsHash(descendant) {
		return false, nil
	}
	objects, err := s.repository.objects()
	found := false
	if err == nil {
		found, err = objects.isAncestor(ctx, plumbing.NewHash(ancestor), plumbing.NewHash(descendant))
	}
	if err != nil {
		return false, fmt.Errorf("repository %s: %w", s, err)
	}
	return found, nil
}

// IsShallow reports whether the repository is a clone that lacks part of its
// history, as on CI runners, so that a no from IsAncestor proves nothing.
func (s *Source) IsShallow() bool { return s.repository.shallow() }

// Watch sends a hint whenever a ref of a local repository may have moved, until
// ctx ends. Hints are coalesced and can be missed, so polling must go on. The
// channel is never closed, and never fires for a remote.
func (s *Source) Watch(ctx context.Context) (<-chan struct{}, error) {
	if s.shared {
		return nil, nil
	}
	return s.repository.watch(ctx, s.unwatched)
}

// IsCheckout reports whether the repository is on this machine, where HEAD is whatever someone has checked out.
func (s *Source) IsCheckout() bool {
	_, isLocal := s.repository.(local)
	return isLocal
}
