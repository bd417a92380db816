package reconcile

import (
	"time"

	"keelson.dev/keelson/state"
)

// AdoptionStatus is how far an adoption has come.
type AdoptionStatus struct {
	Installer state.Installer `json:"installer"`
	Course    state.Course    `json:"course"`
	Since     time.Time       `json:"since"`
	// Adopted hosts run Keelson's components, and Inherited ones the old installer's. The rest are Changing.
	Adopted   []string `json:"adopted"`
	Changing  []string `json:"changing"`
	Inherited []string `json:"inherited"`
	// UndoEnded says what has made an undo impossible.
	UndoEnded string `json:"undoEnded,omitempty"`
}

// AdoptionOf is nil for a state without one.
func AdoptionOf(current *state.State) *AdoptionStatus {
	adoption := current.Cluster.Adoption
	if adoption == nil {
		return nil
	}
	at := func(stages ...state.HostStage) []string { return append([]string{}, current.HostsAt(stages...)...) }
	return &AdoptionStatus{
		Installer: adoption.Installer, Course: adoption.Course, Since: adoption.Since, UndoEnded: adoption.UndoEnded,
		Adopted: at(state.TakenOver), Changing: at(state.Swapping, state.Swapped, state.Returning),
		Inherited: at(state.Inherited),
	}
}
