package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestReadingCreatesNothing(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	wantList(t, s)
	expect.OK(t, s.Sync(t.Context(), own))
	expect.OK(t, s.Prune(t.Context(), own, "", 1))
	_, err := s.Fetch(t.Context(), "a")
	wantError(t, err, ErrNotFound, "snapshot list")
	_, err = os.Stat(string(s.local))
	wantError(t, err, fs.ErrNotExist)
}

func TestOpenRefuses(t *testing.T) {
	_, err := Open(Options{})
	wantError(t, err, nil, "no directory")
	for _, endpoint := range []string{
		"", "127.0.0.1:1", "ftp://127.0.0.1", "http://", "http://127.0.0.1/b", "http://me:" + secretKey + "@127.0.0.1",
		"http://127.0.0.1?" + secretKey,
	} {
		_, err := Open(Options{Dir: t.TempDir(), S3: &spec.S3{Endpoint: endpoint}})
		wantError(t, err, nil, "S3 endpoint")
	}
}

func TestNames(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	for _, name := range []string{
		"a",
		"a.keys",
		"a.json",
		"scheduled-20260102T030405Z-cp-1",
		"2026-01-02T03:04:05+01:00_etcd",
		strings.Repeat("n", maxName),
	} {
		save(t, s, name, 1)
		same(t, secretKeys, string(fetch(t, s, name).Keys))
	}
	for _, name := range []string{
		"", ".", "..", "../a", "a/b", `a\b`, ".a", "-a", "a b", "a\n", "é", "a.db", strings.Repeat("n", maxName+1),
	} {
		_, err := s.Save(t.Context(), Info{Name: name}, nil, sends(etcdSnapshot("a")))
		wantError(t, err, nil, "not a snapshot name")
		_, err = s.Fetch(t.Context(), name)
		wantError(t, err, nil, "not a snapshot name")
	}
}

func TestSave(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	want := described("a", 1)
	want.Size = 33
	want.CarriesKeys = true
	want.Places = []string{"local"}
	want.File, want.Checksum = s.local.path("a.db"), checksum([]byte("a"))
	same(t, want, save(t, s, "a", 1))
	same(t, Snapshot{Info: want, Path: s.local.path("a.db"), Keys: []byte(secretKeys)}, fetch(t, s, "a"))
	wantFiles(t, s, "a.db", "a.json", "a.keys.age")
	for name, mode := range map[string]fs.FileMode{".": 0o700, "a.db": 0o600, "a.json": 0o600, "a.keys.age": 0o600} {
		stat, err := os.Stat(s.local.path(name))
		expect.OK(t, err)
		same(t, mode, stat.Mode().Perm())
		if !stat.IsDir() && bytes.Contains(content(t, s.local.path(name)), []byte(secretKeys)) {
			t.Errorf("%s holds the keys in the clear", name)
		}
	}
}

func TestSaveWithoutRecipientsOrTime(t *testing.T) {
	s, before := open(t, Options{Dir: t.TempDir()}), time.Now()
	info, err := s.Save(t.Context(), Info{Name: "a", CarriesKeys: true}, []byte(secretKeys), sends(etcdSnapshot("a")))
	expect.OK(t, err)
	if info.CarriesKeys || info.Time.Before(before) {
		t.Errorf("got %+v, want no keys and the present time", info)
	}
	wantFiles(t, s, "a.db", "a.json")
	same(t, info, fetch(t, s, "a").Info)
}

func TestSaveOverwritesNothing(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	save(t, s, "a", 1)
	drop(t, s, "bare", 1)
	for _, name := range []string{"a", "bare"} {
		_, err := s.Save(t.Context(), described(name, 2), nil, func(io.Writer) error {
			return errors.New("etcd was asked")
		})
		wantError(t, err, ErrExists, "another name")
		same(t, at(1), fetch(t, s, name).Time)
	}
}

func TestOneOfRacingSavesWins(t *testing.T) {
	options := withKeys(t, Options{})
	results := make([]error, 6)
	var group sync.WaitGroup
	for i := range results {
		s := open(t, options)
		group.Go(func() {
			_, results[i] = s.Save(t.Context(), described("a", i), fmt.Append(nil, i),
				sends(etcdSnapshot(fmt.Sprint(i))))
		})
	}
	group.Wait()
	got, err := open(t, options).Fetch(t.Context(), "a")
	expect.OK(t, err)
	winner := got.Time.Hour()
	same(t, fmt.Sprint(winner), string(got.Keys))
	same(t, etcdSnapshot(fmt.Sprint(winner)), content(t, got.Path))
	for i, err := range results {
		if i == winner {
			expect.OK(t, err)
		} else {
			wantError(t, err, ErrExists)
		}
	}
}

func TestFailedSaveLeavesNothing(t *testing.T) {
	good, lost := etcdSnapshot("a"), errors.New("connection lost")
	for name, c := range map[string]struct {
		write func(io.Writer) error
		want  error
	}{
		"empty":         {sends(nil), ErrDamaged},
		"only a hash":   {sends(etcdSnapshot("")), ErrDamaged},
		"cut short":     {sends(good[:len(good)-1]), ErrDamaged},
		"changed":       {sends(append([]byte("b"), good[1:]...)), ErrDamaged},
		"stream failed": {func(w io.Writer) error { return errors.Join(sends(good)(w), lost) }, lost},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, withKeys(t, Options{}))
			_, err := s.Save(t.Context(), described("a", 1), []byte(secretKeys), c.write)
			wantError(t, err, c.want, "save snapshot a")
			wantFiles(t, s)
			save(t, s, "a", 1)
		})
	}
}

func TestSaveStopsWhenCancelled(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := s.Save(ctx, described("a", 1), nil, func(w io.Writer) error {
		cancel()
		return sends(etcdSnapshot("a"))(w)
	})
	wantError(t, err, context.Canceled)
	wantFiles(t, s)
}

func TestDataIsPublishedLast(t *testing.T) {
	for _, blocked := range []string{"a.json", "a.keys.age"} {
		s := open(t, withKeys(t, Options{}))
		expect.OK(t, os.MkdirAll(s.local.path(blocked), 0o700))
		_, err := s.Save(t.Context(), described("a", 1), []byte(secretKeys), sends(etcdSnapshot("a")))
		wantError(t, err, nil, blocked)
		wantList(t, s)
		expect.OK(t, os.Remove(s.local.path(blocked)))
		save(t, s, "a", 2)
		same(t, at(2), fetch(t, s, "a").Time)
	}
}

func TestGitIgnoresSnapshots(t *testing.T) {
	checkout := t.TempDir()
	staged := expect.Must(directory(filepath.Join(checkout, "state", "snapshots")).begin(t.Context()))
	defer staged.end()
	expect.OK(t, os.WriteFile(staged.final.path("a.db"), nil, 0o600))
	status := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git status --porcelain")
	status.Dir = checkout
	expect.Same(t, "", string(expect.Must(status.Output())))
}
