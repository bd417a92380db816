package state

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNoState means that there is no state, and no trace of one.
	ErrNoState = errors.New("no state")
	// ErrDamaged means that there was a state, and that it cannot be trusted.
	ErrDamaged = errors.New("the state is damaged")
	// ErrNewerFormat means that a later release wrote a part of the state, or the backup.
	ErrNewerFormat = errors.New("written by a newer Keelson")
)

// Holder is the process that has the lock.
type Holder struct {
	PID   int       `json:"pid"`
	Host  string    `json:"host"`
	Since time.Time `json:"since"`
	// Loop is set when the holder keeps running, and so will act on the inbox.
	Loop bool `json:"loop"`
}

// LockedError means that another process has the lock. Its Holder is zero when
// that process has not said who it is.
type LockedError struct{ Holder Holder }

func (e *LockedError) Error() string {
	who := "another Keelson"
	if h := e.Holder; h.PID != 0 {
		who += fmt.Sprintf(" (process %d on %s, since %s)", h.PID, h.Host, h.Since.Format(time.RFC3339))
	}
	if e.Holder.Loop {
		return "the state is locked by " + who + ", which runs as a loop; leave the work to it, or stop it"
	}
	return "the state is locked by " + who + "; wait for it to end, or stop it"
}

func damaged(file string, cause error) error {
	return fmt.Errorf("%w: %s: %w; run `keelson state recover` to restore a backup or rebuild it from the hosts",
		ErrDamaged, file, cause)
}

func newerFormat(file string, found, known int) error {
	return fmt.Errorf("%s was %w: it has format %d, and this release reads up to %d; use a newer Keelson",
		file, ErrNewerFormat, found, known)
}
