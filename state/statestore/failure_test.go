package statestore

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

// summary is all that a reader can see of a state.
func (s *site) summary() string {
	s.t.Helper()
	state, secrets, err := s.stateWithSecrets()
	expect.OK(s.t, err)
	return hostNames(state) + "/" + string(secrets["key"]) + "/" + string(secrets["extra"])
}

const summaryBefore = "a b/old/extra"

func busySite(t *testing.T) (*site, *Writer) {
	s := newSite(t)
	w := s.writer()
	addHosts(t, w, "a")
	expect.OK(t, w.Checkpoint())
	addHosts(t, w, "b")
	expect.OK(t, w.PutSecret("key", []byte("old")))
	expect.OK(t, w.PutSecret("extra", []byte("extra")))
	return s, w
}

// writes has every kind of write, with the summary that it leads to.
var writes = map[string]struct {
	do    func(*Writer) error
	after string
}{
	"update":     {func(w *Writer) error { return addHost(w, "c") }, "a b c/old/extra"},
	"checkpoint": {(*Writer).Checkpoint, summaryBefore},
	"secret":     {func(w *Writer) error { return w.PutSecret("key", []byte("new")) }, "a b/new/extra"},
	"record":     {func(w *Writer) error { return w.Record(state.Pass{Outcome: state.Applied}) }, summaryBefore},
	"replace": {func(w *Writer) error {
		return w.Replace(&state.State{Hosts: map[string]state.Host{"n": worker("n")}},
			map[string][]byte{"key": []byte("new")})
	}, "n/new/"},
}

// wantWorkable checks that a writer finds what a reader did, tidies up, and can go on.
func (s *site) wantWorkable(w *Writer, after string) {
	s.t.Helper()
	seen := s.summary()
	if seen != summaryBefore && seen != after {
		s.t.Fatalf("got %q, want %q or %q", seen, summaryBefore, after)
	}
	if w == nil {
		w = s.writer()
	}
	_, err := w.Load()
	expect.OK(s.t, err)
	_, err = passesOf(s.Store)
	expect.OK(s.t, err)
	addHosts(s.t, w, "z")
	if got, want := s.summary(), strings.Replace(seen, "/", " z/", 1); got != want {
		s.t.Errorf("got %q, want %q", got, want)
	}
	expect.OK(s.t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (strings.HasPrefix(entry.Name(), tempPrefix) || entry.Name() == replacementDir) {
			s.t.Errorf("%s was left behind", path)
		}
		return err
	}))
}

func TestKillAtEveryPoint(t *testing.T) {
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			s, w := busySite(t)
			var recovered []*site
			s.disk.before = func(string, string) error {
				recovered = append(recovered, s.copied())
				return nil
			}
			expect.OK(t, write.do(w))
			if got := s.summary(); got != write.after || len(recovered) == 0 {
				t.Fatalf("got %q after %d calls, want %q", got, len(recovered), write.after)
			}
			for _, left := range recovered {
				left.wantWorkable(nil, write.after)
			}
		})
	}
}

func TestFullDiskAtEveryPoint(t *testing.T) {
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			for room := 0; ; room++ {
				s, w := busySite(t)
				calls := 0
				s.disk.before = func(string, string) error {
					calls++
					if calls > room {
						return syscall.ENOSPC
					}
					return nil
				}
				err := write.do(w)
				if calls <= room {
					expect.OK(t, err)
					return
				}
				wantError(t, err, syscall.ENOSPC, s.dir, "free some space")
				s.disk.before = nil
				s.wantWorkable(w, write.after)
			}
		})
	}
}

func TestFailedUpdateIsUndoneAndStopsTheRest(t *testing.T) {
	s, w := busySite(t)
	s.disk.before = func(call, _ string) error {
		if call == "sync" {
			return syscall.EIO
		}
		return nil
	}
	wantError(t, addHost(w, "c"), syscall.EIO, "check the disk")
	s.disk.before = nil
	wantError(t, addHost(w, "d"), syscall.EIO)
	s.wantHosts("a b")
	if got := hostNames(w.Snapshot()); got != "a b" {
		t.Errorf("the writer holds %q", got)
	}
}

func TestFullDiskLeavesTheLockFree(t *testing.T) {
	s := threeEntries(t)
	s.disk.before = func(string, string) error { return syscall.ENOSPC }
	_, err := s.Lock(LockOptions{})
	wantError(t, err, syscall.ENOSPC, "free some space")
	s.disk.before = nil
	addHosts(t, s.writer(), "d")
}

// A power cut keeps only what was synced, so the order is the guarantee.
func TestOrderOfSyncs(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	var calls []string
	s.disk.before = func(call, path string) error {
		name := filepath.Base(path)
		if strings.HasPrefix(name, tempPrefix) {
			name = "temp"
		}
		calls = append(calls, call+" "+name)
		return nil
	}
	addHosts(t, w, "a", "b")
	expect.OK(t, w.Checkpoint())
	putState := []string{"write temp", "sync temp", "rename state.json", "sync state"}
	entry := []string{"write journal.jsonl", "sync journal.jsonl"}
	directory := []string{"sync state"}
	if want := slices.Concat(putState, entry, directory, entry, putState, directory); !slices.Equal(calls, want) {
		t.Errorf("got  %q\nwant %q", calls, want)
	}
}
