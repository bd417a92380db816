package statestore

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"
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

// longHistory takes several writes.
func longHistory() (passes []state.Pass) {
	for i := range 5 {
		passes = append(passes, state.Pass{Commit: strconv.Itoa(i), Subject: strings.Repeat("x", historyBatch/2)})
	}
	return passes
}

func wantHistory(t *testing.T, store *Store, want []state.Pass) {
	t.Helper()
	got := append(expect.Must(passesOf(store)), *expect.Must(store.LastPass()))
	// A difference would be too long to print.
	if !reflect.DeepEqual(got, append(want, want[len(want)-1])) {
		t.Errorf("the history of %s differs; with the last pass, it has %d", store, len(got))
	}
}

func TestALongHistoryIsWrittenBeforeAllOfItIsRead(t *testing.T) {
	s, passes := newSite(t), longHistory()
	var written []int
	backup := &Backup{State: v1State(t), History: func(yield func(state.Pass, error) bool) {
		for _, pass := range passes {
			written = append(written, len(expect.Must(s.historyNumbers())))
			if !yield(pass, nil) {
				return
			}
		}
	}}
	expect.OK(t, s.writer().Restore(backup))
	same(t, []int{0, 0, 0, 2, 2}, written)
	wantHistory(t, s.Store, passes)
}

func TestALongHistoryOutlastsABackupAndAMove(t *testing.T) {
	t.Parallel()
	r, identity, passes := newRepository(t), newIdentity(t), longHistory()
	first, second, branch := newSite(t), newSite(t).as(r.identity), r.site()
	expect.OK(t, first.writer().Restore(&Backup{State: v1State(t), History: pack(t, passes...).all}))
	var file bytes.Buffer
	expect.OK(t, first.Backup(&file, first.History(), admitAll, identity.Recipient()))
	w := second.writer()
	expect.OK(t, w.Restore(expect.Must(ReadBackup(&file, identity))))
	expect.OK(t, w.Close())
	expect.OK(t, second.Move(branch.Store))
	wantHistory(t, branch.Store, passes)
}

func passesOf(store *Store) ([]state.Pass, error) {
	history := store.History()
	return slices.Collect(history.All()), history.Err()
}
