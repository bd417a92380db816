package statestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

const (
	branchScheme = "git+"
	// layoutFile marks a branch as a state, and gives the version of its layout, refs included.
	layoutFile   = "keelson-state.json"
	layoutFormat = 1
	// readTimeout is how long the server has for a read, or for a push to the inbox.
	readTimeout = 30 * time.Second
)

// branch is the back end that keeps a state in a git repository. The branch
// has the files of a directory, and only the holder of the lease moves it. The
// lease, the inbox and the progress have refs of their own, so that a request
// never has to win a race against a busy pass, nor a step wait for a report.
type branch struct {
	refs *git.RefStore
	name string

	// tip is the branch as it was last read or written, and lastLease and lastProgress likewise.
	tip, lastLease, lastProgress atomic.Pointer[git.Version]
	// held is the current term of this process's writer, if it has one.
	held atomic.Pointer[leaseTerm]

	inboxMu sync.Mutex
	inbox   *git.Version
}

func openBranch(location string, access GitOptions) (*branch, error) {
	repo, name, _ := strings.Cut(strings.TrimPrefix(location, branchScheme), "#")
	if repo == "" || !git.IsBranchName(name) {
		return nil, errors.New(
			"a state in git is written git+URL#BRANCH, as in git+https://git.example.com/ops/infra.git#keelson-state")
	}
	refs, err := git.OpenRefStore(git.Options{
		Repo: repo, Username: access.Username, Token: access.Token, CAFile: access.CAFile,
		SSHKeyFiles: access.SSHKeyFiles, Passphrase: access.Passphrase, KnownHostsFile: access.KnownHostsFile,
		AcceptNewHostKeys: access.AcceptNewHostKeys,
	})
	if err != nil {
		return nil, fmt.Errorf("the state's repository: %w", err)
	}
	b := &branch{refs: refs, name: name, inbox: git.Absent(git.OwnRefs + "inbox/" + name)}
	b.tip.Store(git.Absent("refs/heads/" + name))
	b.lastLease.Store(git.Absent(git.OwnRefs + "lease/" + name))
	b.lastProgress.Store(git.Absent(git.OwnRefs + "progress/" + name))
	return b, nil
}

func (b *branch) String() string { return branchScheme + b.refs.String() + "#" + b.name }

func (b *branch) locate(name string) string { return b.String() + ":" + name }

func (b *branch) fetch(ctx context.Context, known *git.Version) (*git.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	current, err := b.refs.Read(ctx, known)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", state.ErrUnreachable, err)
	}
	return current, nil
}

// fetchTip refuses a branch that is not a state, and so keeps Keelson's commits off it.
func (b *branch) fetchTip(ctx context.Context) (*git.Version, error) {
	tip, err := b.fetch(ctx, b.tip.Load())
	if err != nil || !tip.Exists() {
		return tip, err
	}
	layout, _ := tip.File(layoutFile)
	version, err := formatOf(layout)
	if err != nil {
		return nil, fmt.Errorf("%s is not a state, as it has no valid %s; name a branch that does not exist yet, "+
			"and Keelson creates it", b, layoutFile)
	}
	if version > layoutFormat {
		return nil, versioned.Newer(b.locate(layoutFile), version, layoutFormat)
	}
	return tip, nil
}

func (b *branch) refresh() error {
	// Nobody else moves the branch meanwhile.
	if held := b.held.Load(); held != nil && held.check() == nil {
		return nil
	}
	before := b.tip.Load()
	tip, err := b.fetchTip(context.Background())
	if err == nil {
		// What a writer has stored since is no older.
		b.tip.CompareAndSwap(before, tip)
	}
	return err
}

func (b *branch) image() (image, error) {
	if err := b.refresh(); err != nil {
		return image{}, err
	}
	tip := b.tip.Load()
	var found image
	if len(namesIn(tip, secretsDir)) > 0 {
		found.trace = secretsDir + "/"
	}
	if journal, exists := tip.File(journalFile); exists {
		found.journal, found.trace = journal, journalFile
	}
	found.state, found.exists = tip.File(stateFile)
	return found, nil
}

func (b *branch) read(name string) ([]byte, error) {
	from := b.tip.Load()
	if held := b.held.Load(); held != nil && name == lastPassFile {
		if noted := held.noted.Load(); noted != nil && held.check() == nil {
			return *noted, nil
		}
	}
	if path.Dir(name) == inboxDir {
		b.inboxMu.Lock()
		from = b.inbox
		b.inboxMu.Unlock()
	}
	data, found := from.File(name)
	if !found {
		return nil, fmt.Errorf("read the state: %s: %w", b.locate(name), fs.ErrNotExist)
	}
	return data, nil
}

func (b *branch) list(dir string) ([]string, error) {
	if dir == inboxDir {
		return b.listInbox(context.Background())
	}
	return namesIn(b.tip.Load(), dir), nil
}

func namesIn(version *git.Version, dir string) (names []string) {
	for _, name := range version.Names() {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	return names
}
