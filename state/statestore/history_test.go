package statestore

import (
	"slices"
	"strconv"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestHistoryKeepsTheNewest(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	for i := range historyLimit + 5 {
		expect.OK(t, w.Record(state.Pass{Commit: strconv.Itoa(i)}))
	}
	expect.OK(t, w.Note(state.Pass{Commit: "idle"}))
	passes, err := passesOf(s.Store)
	expect.OK(t, err)
	if len(passes) != historyLimit {
		t.Fatalf("got %d passes", len(passes))
	}
	for i, pass := range passes {
		if pass.Commit != strconv.Itoa(i+5) {
			t.Fatalf("pass %d is %q", i, pass.Commit)
		}
	}
	if last, err := s.LastPass(); err != nil || last.Commit != "idle" {
		t.Errorf("the last pass is %v, %v", last, err)
	}
	// Failed passes alone must not make a first creation look like lost state.
	_, err = s.Read()
	wantError(t, err, state.ErrNoState)
}

func TestBadPassHidesNoOther(t *testing.T) {
	s := newSite(t)
	s.setFile(historyFile(1), "{")
	s.setFile("history/notes.json", "{")
	expect.OK(t, s.writer().Record(state.Pass{Commit: "good"}))
	passes, err := passesOf(s.Store)
	wantError(t, err, nil, historyFile(1), "delete it")
	if len(passes) != 1 || passes[0].Commit != "good" {
		t.Errorf("got %v", passes)
	}
}

func passesOf(store *Store) ([]state.Pass, error) {
	history := store.History()
	return slices.Collect(history.All()), history.Err()
}
