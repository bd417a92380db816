package reconcile

import (
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/internal/phrase"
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

// Describe gives two lines: how far it has come, and what can be done.
func (a *AdoptionStatus) Describe() []string {
	left := slices.Concat(a.Changing, a.Inherited)
	progress := fmt.Sprintf("from %s: %d of %s adopted", a.Installer, len(a.Adopted),
		phrase.Count(len(a.Adopted)+len(left), "host"))
	if len(left) > 0 {
		progress += ", not " + phrase.Names(left)
	}
	next := "`keelson adopt finish` ends it"
	switch {
	case a.Course == state.Undoing:
		return []string{progress, "It is being undone, and the next pass goes on with that"}
	case a.Course == state.Finishing:
		return []string{progress, "It is being finished, and the next pass goes on with that"}
	case len(left) > 0:
		next = "`keelson adopt` takes the rest"
	}
	if a.UndoEnded != "" {
		return []string{progress, next + "; undo ended when " + a.UndoEnded}
	}
	return []string{progress, next + ", and `keelson adopt undo` gives all back"}
}
