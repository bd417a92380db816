package state

import (
	"fmt"
	"time"
)

// Holder is the process that has the lock.
type Holder struct {
	PID   int       `json:"pid"`
	Host  string    `json:"host"`
	Since time.Time `json:"since"`
	// Loop is set when the holder keeps running, and so will act on the inbox.
	Loop bool `json:"loop"`
	// Until is when the lock runs out unless it is renewed. It is zero for a lock that ends with its process.
	Until time.Time `json:"until,omitzero"`
}

// Is reports whether both are the same taking of the lock.
func (h Holder) Is(other Holder) bool {
	return h.PID == other.PID && h.Host == other.Host && h.Since.Equal(other.Since)
}

// LockedError means that another process has the lock. Its Holder is zero when
// that process has not said who it is.
type LockedError struct{ Holder Holder }

func (e *LockedError) Error() string {
	who := "another Keelson"
	if h := e.Holder; h.PID != 0 {
		who += fmt.Sprintf(" (process %d on %s, since %s)", h.PID, h.Host, h.Since.Format(time.RFC3339))
	}
	advice := "; wait for it to end, or stop it"
	if e.Holder.Loop {
		advice = ", which runs as a loop; leave the work to it, or stop it"
	}
	if until := e.Holder.Until; !until.IsZero() {
		advice += ". If it was killed, its lease runs out at " + until.Format(time.RFC3339)
	}
	return "the state is locked by " + who + advice
}
