package state

import (
	"encoding/json"
	"fmt"
	"time"
)

// Epoch is a moment in the life of one copy of the state, like a term in raft.
// Hosts keep the newest, and so can tell an old copy from the current one. A host without one is at serial 0.
type Epoch struct {
	// Serial and Nonce stand first: scripts read them by their place.
	Serial uint64 `json:"serial"`
	// Nonce tells apart two copies that have reached the same serial.
	Nonce string    `json:"nonce"`
	Time  time.Time `json:"time,omitzero"`
	// State and Machine say where the copy is kept, and where Keelson ran.
	State   string `json:"state,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Commit is the commit that the copy had accepted, and CommitTime when that was made.
	Commit     string    `json:"commit,omitempty"`
	CommitTime time.Time `json:"commitTime,omitzero"`
}

// Same reports whether both are one epoch.
func (e Epoch) Same(other Epoch) bool { return e.Serial == other.Serial && e.Nonce == other.Nonce }

// Supersedes reports whether a host with this epoch refuses work under the other.
func (e Epoch) Supersedes(other Epoch) bool { return e.Serial >= other.Serial && !e.Same(other) }

// Origin says which copy of the state issued the epoch, and when.
func (e Epoch) Origin() string {
	return fmt.Sprintf("the state at %s, used on %s at %s", e.State, e.Machine, e.Time.UTC().Format(time.RFC3339))
}

// Encode gives the line that a host keeps. The marker's format covers it.
func (e Epoch) Encode() string {
	// Nothing in an epoch can fail to encode.
	line, _ := json.Marshal(e)
	return string(line)
}

// ParseEpoch reads a host's file. One that is damaged counts as none, and is written again.
func ParseEpoch(data []byte) Epoch {
	var epoch Epoch
	if json.Unmarshal(data, &epoch) != nil || epoch.Nonce == "" {
		return Epoch{}
	}
	return epoch
}
