package statestore

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

// wantError checks the kind, unless it is nil, and the words.
func wantError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) {
		t.Fatalf("got %v, want an error of kind %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

// testDisk asks before each call whether it should fail. It leaves out the
// syncs, which no test can observe and which would take most of the time.
type testDisk struct{ before func(call, path string) error }

func (d *testDisk) ask(call, path string) error {
	if d.before == nil {
		return nil
	}
	return d.before(call, path)
}

// write stops halfway to ask, as a full disk or a kill would.
func (d *testDisk) write(file *os.File, data []byte, offset int64) error {
	if err := (osDisk{}).write(file, data[:len(data)/2], offset); err != nil {
		return err
	}
	if err := d.ask("write", file.Name()); err != nil {
		return err
	}
	return osDisk{}.write(file, data, offset)
}

func (d *testDisk) sync(file *os.File) error { return d.ask("sync", file.Name()) }

func (d *testDisk) rename(from, to string) error {
	if err := d.ask("rename", to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// site is a state directory.
type site struct {
	*Store
	t    testing.TB
	dir  string
	disk *testDisk
}

func newSite(t testing.TB) *site {
	s := &site{t: t, dir: filepath.Join(t.TempDir(), "state"), disk: &testDisk{}}
	s.Store = &Store{backend: &directory{dir: s.dir, disk: s.disk}}
	return s
}

// copied returns the directory as a kill at this moment would leave it.
func (s *site) copied() *site {
	other := newSite(s.t)
	expect.OK(s.t, os.CopyFS(other.dir, os.DirFS(s.dir)))
	return other
}

func (s *site) writer() *Writer {
	s.t.Helper()
	w, err := s.Lock(LockOptions{})
	expect.OK(s.t, err)
	s.t.Cleanup(func() { expect.OK(s.t, w.Close()) })
	return w
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) file(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(s.path(name))
	expect.OK(s.t, err)
	return string(data)
}

func (s *site) setFile(name, content string) {
	s.t.Helper()
	expect.OK(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	expect.OK(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) state() *state.State {
	s.t.Helper()
	state, err := s.Read()
	expect.OK(s.t, err)
	return state
}

func (s *site) wantHosts(want string) {
	s.t.Helper()
	if got := hostNames(s.state()); got != want {
		s.t.Fatalf("the hosts are %q, want %q", got, want)
	}
}

func hostNames(state *state.State) string {
	return strings.Join(slices.Sorted(maps.Keys(state.Hosts)), " ")
}

func worker(name string) state.Host {
	return state.Host{Entry: spec.Host{Name: name}}.With("worker", state.Active)
}

func addHost(w *Writer, name string) error {
	return w.Update("add "+name, func(*state.State) state.Change {
		return state.Change{Hosts: map[string]*state.Host{name: new(worker(name))}}
	})
}

func addHosts(t testing.TB, w *Writer, names ...string) {
	t.Helper()
	for _, name := range names {
		expect.OK(t, addHost(w, name))
	}
}

func encoded(t testing.TB, state *state.State) string {
	t.Helper()
	data, err := encodeState(state)
	expect.OK(t, err)
	return string(data)
}
