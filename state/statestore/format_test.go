package statestore

import (
	"errors"
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// threeEntries has the hosts a, b and c in its journal alone.
func threeEntries(t testing.TB) *site {
	s := newSite(t)
	w := s.writer()
	addHosts(t, w, "a", "b", "c")
	expect.OK(t, w.Close())
	return s
}

func TestOpen(t *testing.T) {
	_, err := Open(Options{})
	wantError(t, err, nil, "--state")
	_, err = Open(Options{Location: "s3://user:hush@bucket.invalid/state"})
	wantError(t, err, nil, "--state")
	if strings.Contains(err.Error(), "hush") {
		t.Errorf("the password shows: %v", err)
	}
	store, err := Open(Options{Location: threeEntries(t).path(stateFile)})
	expect.OK(t, err)
	_, err = store.Read()
	wantError(t, err, nil, "must name a directory")
	_, err = store.Lock(LockOptions{})
	wantError(t, err, nil, "must name a directory")
}

func TestReadingCreatesNothing(t *testing.T) {
	s := newSite(t)
	_, err := s.Read()
	wantError(t, err, state.ErrNoState, "state recover")
	history, historyErr := passesOf(s.Store)
	last, lastErr := s.LastPass()
	requests, requestsErr := s.Requests()
	holder, holderErr := s.Holder()
	expect.OK(t, errors.Join(historyErr, lastErr, requestsErr, holderErr))
	if history != nil || last != nil || requests != nil || holder != nil || exists(s.dir) {
		t.Errorf("got %v, %v, %v, %v; the directory exists: %v", history, last, requests, holder, exists(s.dir))
	}
}

func TestTornTailIsDropped(t *testing.T) {
	s := threeEntries(t)
	journal := s.file(journalFile)
	for cut := range len(journal) {
		// A power cut can leave zeros where a kill leaves nothing.
		for _, tail := range []string{"", "\x00\x00\x00", "\x00\x00}\n"} {
			s.setFile(journalFile, journal[:cut]+tail)
			whole := []string{"a", "b", "c"}[:strings.Count(journal[:cut], "\n")]
			s.wantHosts(strings.Join(whole, " "))
			if cut%20 == 0 {
				w := s.writer()
				addHosts(t, w, "z")
				expect.OK(t, w.Close())
				s.wantHosts(strings.Join(append(whole, "z"), " "))
			}
		}
	}
}

func TestUntrustedStateStopsEveryWrite(t *testing.T) {
	set := func(name, content string) func(*site) { return func(s *site) { s.setFile(name, content) } }
	lines := func(pick func(lines []string) string) func(*site) {
		return func(s *site) { s.setFile(journalFile, pick(strings.SplitAfter(s.file(journalFile), "\n"))) }
	}
	for name, test := range map[string]struct {
		harm  func(*site)
		kind  error
		words string
	}{
		"empty":     {set(stateFile, ""), state.ErrDamaged, "it is empty"},
		"cut short": {set(stateFile, `{"formatVersion": 1, "ho`), state.ErrDamaged, stateFile},
		"zeros":     {set(stateFile, "\x00\x00"), state.ErrDamaged, stateFile},
		"null":      {set(stateFile, "null"), state.ErrDamaged, "no formatVersion"},
		"no hosts":  {set(stateFile, `{"formatVersion": 1}`), state.ErrDamaged, "no hosts"},
		"null host": {set(stateFile, `{"formatVersion": 1, "hosts": {"a": null}}`), state.ErrDamaged, "is named"},
		"unknown phase": {
			set(stateFile, `{"formatVersion": 1, "hosts": {}, "cluster": {"phase": "x"}}`), state.ErrDamaged, "phase",
		},
		"newer": {set(stateFile, `{"formatVersion": 99, "hosts": []}`), versioned.ErrNewer, "format 99"},
		"first line gone": {
			lines(func(l []string) string { return l[1] + l[2] }), state.ErrDamaged, "entry 2 follows entry 0",
		},
		"a line gone":  {lines(func(l []string) string { return l[0] + l[2] }), state.ErrDamaged, "line 2"},
		"a line twice": {lines(func(l []string) string { return l[0] + l[0] }), state.ErrDamaged, "line 2"},
		"a hole within": {
			lines(func(l []string) string { return l[0] + "\x00\n" + l[2] }), state.ErrDamaged, "line 2",
		},
		"bad whole line": {lines(func(l []string) string { return l[0] + "{]\n" }), state.ErrDamaged, "line 2"},
		"only a journal": {
			func(s *site) { expect.OK(s.t, os.Remove(s.path(stateFile))) }, state.ErrDamaged, journalFile,
		},
		"only secrets": {func(s *site) {
			expect.OK(s.t, os.RemoveAll(s.dir))
			s.setFile("secrets/ca.key", "key")
		}, state.ErrDamaged, "secrets/"},
	} {
		t.Run(name, func(t *testing.T) {
			s := threeEntries(t)
			test.harm(s)
			_, err := s.Read()
			wantError(t, err, test.kind, test.words)
			if errors.Is(err, state.ErrDamaged) {
				wantError(t, err, nil, "keelson state recover")
			}
			w := s.writer()
			s.disk.before = func(call, path string) error {
				if call != "sync" {
					t.Errorf("%s of %s", call, path)
				}
				return nil
			}
			_, err = w.Load()
			for _, err := range []error{
				err, addHost(w, "z"), w.Checkpoint(), w.PutSecret("k", nil), w.DeleteSecret("ca.key"),
			} {
				wantError(t, err, test.kind)
			}
			s.disk.before = nil
			if err := w.Record(state.Pass{Outcome: state.Failed}); (err == nil) != errors.Is(test.kind,
				state.ErrDamaged) {
				t.Errorf("recording the failed pass: %v", err)
			}
		})
	}
}

func TestFilesLostWhileInUse(t *testing.T) {
	for _, name := range []string{stateFile, journalFile, lockFile, "."} {
		s := threeEntries(t)
		w := s.writer()
		expect.OK(t, os.RemoveAll(s.path(name)))
		wantError(t, addHost(w, "d"), nil, "deleted", "while in use")
		if name == "." {
			_, err := w.Load()
			wantError(t, err, state.ErrNoState)
		}
	}
}

func FuzzRead(f *testing.F) {
	s := threeEntries(f)
	journal := s.file(journalFile)
	f.Add([]byte(s.file(stateFile)), []byte(journal))
	f.Add([]byte(encoded(f, s.state())), []byte(journal[:len(journal)-9]))
	f.Add([]byte(`{"formatVersion":1,"hosts":{},"accepted":{"spec":{"kubernetes":{"version":"1.34.3"}}}}`),
		[]byte(`{"sequence":1,"change":{"hosts":{"a":null},"objects":[]}}`+"\n"))
	f.Fuzz(func(t *testing.T, checkpoint, journal []byte) {
		found, err := image{state: checkpoint, journal: journal, exists: true}.decode(func(name string) string {
			return name
		})
		if errors.Is(err, state.ErrDamaged) || errors.Is(err, versioned.ErrNewer) {
			return
		}
		expect.OK(t, err)
		if size := found.journalSize; size > 0 && journal[size-1] != '\n' {
			t.Errorf("the next entry would go at %d, within a line", size)
		}
		// Whatever is read must survive a checkpoint.
		first := encoded(t, found.state)
		again, err := decodeState(stateFile, []byte(first))
		expect.OK(t, err)
		if second := encoded(t, again); first != second {
			t.Errorf("%s\nbecame\n%s", first, second)
		}
	})
}
