package statestore

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func passThatPrinted(second int, output string) state.Pass {
	return state.Pass{
		Started: time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC),
		Steps: []state.StepResult{
			{Action: "drain"},
			{Action: "hook", Hooks: []state.HookResult{{Name: "quiet"}, {Name: "loud", Output: output}}},
		},
	}
}

// printed lists the output of every hook in the history.
func printed(t *testing.T, store *Store) (outputs []string) {
	t.Helper()
	for _, pass := range expect.Must(passesOf(store)) {
		for _, step := range expect.Must(store.WithHookOutput(pass)).Steps {
			for _, hook := range step.Hooks {
				if hook.Output != "" {
					outputs = append(outputs, hook.Output)
				}
			}
		}
	}
	return outputs
}

// filesWith lists the files of a directory that hold a text in the clear.
func (s *site) filesWith(text string) (names []string) {
	expect.OK(s.t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(s.file(name), text) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestHookOutputIsASecret(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	pass := passThatPrinted(1, "swordfish")
	expect.OK(t, w.Record(pass))
	expect.Same(t, []string{"secrets/" + hookOutputName(pass)}, s.filesWith("swordfish"))
	expect.OK(t, w.Note(pass))
	expect.Same(t, []string{"secrets/" + hookOutputName(pass)}, s.filesWith("swordfish"))
	expect.Same(t, []string{"swordfish"}, printed(t, s.Store))
	expect.Same(t, "swordfish", pass.Steps[1].Hooks[1].Output)

	for content, want := range map[string]string{
		`{"formatVersion":2}`: "newer Keelson", `{"formatVersion":1,"steps":[["x"]]}`: "delete it",
	} {
		s.setFile("secrets/"+hookOutputName(pass), content)
		_, err := s.WithHookOutput(pass)
		wantError(t, err, nil, want)
	}
}

func TestHookOutputGoesAlongAndNeverReachesABranchInTheClear(t *testing.T) {
	r := newRepository(t)
	from := newSite(t).as(r.identity)
	// As earlier releases stored it.
	from.setFile(historyFile(7), `{"formatVersion":1,"error":"it failed. Its output ends:\nold-swordfish",
		"steps":[{"hooks":[{"name":"a","output":"old-swordfish"}]}]}`)
	from.write(LockOptions{}, func(w *Writer) error { return w.Record(passThatPrinted(1, "swordfish")) })
	to := r.site()
	expect.OK(t, from.Move(to.Store))
	to.write(LockOptions{}, func(w *Writer) error { return w.Record(passThatPrinted(2, "new-swordfish")) })
	want := []string{"old-swordfish", "swordfish", "new-swordfish"}
	expect.Same(t, want, printed(t, to.Store))
	expect.Same(t, false, strings.Contains(r.git("log", "--all", "--patch", "--text"), "swordfish"))

	keyless := siteAt(t, r.location())
	_, err := keyless.WithHookOutput(expect.Must(passesOf(keyless.Store))[1])
	wantError(t, err, state.ErrNoKey)

	var file bytes.Buffer
	identity := expect.Must(age.GenerateX25519Identity())
	expect.OK(t, to.Backup(&file, to.History(), admitAll, identity.Recipient()))
	restored := newSite(t)
	expect.OK(t, restored.writer().Restore(expect.Must(ReadBackup(&file, identity))))
	expect.Same(t, want, printed(t, restored.Store))
}

func TestHookOutputIsPrunedWithTheHistory(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	for i, output := range []string{"unreadable", "dropped", "kept"} {
		expect.OK(t, w.Record(passThatPrinted(i, output)))
	}
	s.setFile(historyFile(1), "{")
	for i := 3; i < historyLimit+2; i++ {
		expect.OK(t, w.Record(passThatPrinted(i, "")))
	}
	expect.Same(t, []string{"kept"}, printed(t, s.Store))
	expect.Same(t, 1, len(expect.Must(filepath.Glob(s.path("secrets/*")))))
}

func TestFormat1HookOutput(t *testing.T) {
	s := newSite(t)
	s.setFile("secrets/hook-output-20300101T000001.000000000Z",
		string(expect.Must(os.ReadFile("../testdata/hook-output-v1.json"))))
	expect.Same(t, passThatPrinted(1, "swordfish"), expect.Must(s.WithHookOutput(passThatPrinted(1, ""))))
}
