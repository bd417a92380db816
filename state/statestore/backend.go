package statestore

import (
	"context"
	"fmt"

	"keelson.dev/keelson/state"
)

// The names under which a back end keeps things.
const (
	stateFile    = "state.json"
	journalFile  = "journal.jsonl"
	lastPassFile = "last-pass.json"
	secretsDir   = "secrets"
	historyDir   = "history"
	inboxDir     = "inbox"
)

// replaced is what a replacement of the state sets aside.
var replaced = []string{stateFile, journalFile, secretsDir, historyDir, lastPassFile}

// backend keeps named files, and knows nothing of their content. Names are
// separated by slashes. Every write is atomic, and durable when it returns.
type backend interface {
	// String gives the location, without credentials.
	fmt.Stringer
	// refresh brings what read and list give up to date. The inbox's list always is.
	refresh() error
	// locate gives the place of a file, for messages.
	locate(name string) string
	// image reads the state file and the journal so that they belong together.
	image() (image, error)
	// read fails with fs.ErrNotExist for a missing file.
	read(name string) ([]byte, error)
	// list gives the sorted names in a directory, and none for a missing one.
	list(dir string) ([]string, error)

	// post and retract write to the inbox, which needs no lock.
	post(name string, data []byte) error
	retract(name string) error
	watchInbox(ctx context.Context) (<-chan struct{}, error)

	// presence gives the lock's holder, and the times of the last pass that was only noted, if those are kept apart.
	presence() (*state.Holder, state.Heartbeat, error)
	// progress gives what was last published, or nothing.
	progress() ([]byte, error)
	lock(state.Holder) (lease, error)
}

// lease is the right to write. Its writes fail once that right is lost. It is
// not safe for concurrent use, except as a publisher.
type lease interface {
	publisher
	// renew prepares for a fresh read, and settles what a writer that was killed
	// left unfinished. It takes a lost lock again, if that cannot run out.
	renew() error
	// term takes a lock that has run out again. Its result ends before the lock next does.
	term() context.Context
	// apply makes the edits in their order, or all at once.
	apply(edits ...edit) error
	// note keeps a last pass that is not worth a place in a lasting history.
	note(pass []byte, beat state.Heartbeat) error
	appendJournal(journalWrite) error
	// replace sets everything but the inbox aside, and installs these files.
	replace(files map[string][]byte) error
	release() error
}

// edit is a file's new content. With none, it removes the file if it is there.
type edit struct {
	name string
	data []byte
}

// journalWrite puts lines in place of all that follows the journal's first offset bytes.
type journalWrite struct {
	offset int64
	lines  []byte
	// Only a branch is given the rest. It keeps the remarks in its commit's message,
	// and stores folded, unless that is nil, as the state file in the same commit.
	remarks []string
	folded  []byte
}

// image is the stored form of a state.
type image struct {
	state, journal []byte
	// exists is set when there is a state file, even an empty one.
	exists bool
	// trace names something that only stands where a state file has stood.
	trace string
}
