package snapshot

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state/statestore"
)

const secretKeys = "the cluster's private keys"

// etcdSnapshot ends its content as etcd does.
func etcdSnapshot(content string) []byte {
	sum := sha256.Sum256([]byte(content))
	return append([]byte(content), sum[:]...)
}

func sends(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func at(hour int) time.Time { return time.Date(2026, 1, 2, hour, 0, 0, 0, time.UTC) }

var own = Owner{ClusterID: "c0ffee", Keys: []byte(secretKeys)}

func described(name string, hour int) Info {
	return Info{Name: name, Description: Description{
		Time: at(hour), ClusterID: "c0ffee", ClusterName: "prod", KeyIDs: []string{"ca-1", "encryption-2"},
		Etcd: spec.Version{Major: 3, Minor: 5, Patch: 16}, Kubernetes: spec.Version{Major: 1, Minor: 34, Patch: 3},
	}}
}

// bare is what is known of a verified snapshot that has no description, and whose content is its name.
func bare(s *Store, name string, hour int, places ...string) Info {
	return Info{
		Name: name, Size: int64(len(etcdSnapshot(name))), Places: places, File: s.local.path(name + ".db"),
		Description: Description{Time: at(hour), Checksum: checksum([]byte(name))},
	}
}

// auto names the snapshot before a change at this hour.
func auto(hour int) string { return AutomaticName(BeforeChange, at(hour)) }

// withKeys gives options a directory that does not exist yet, and an age key.
func withKeys(t *testing.T, options Options) Options {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	expect.OK(t, err)
	options.Dir = t.TempDir() + "/snapshots"
	options.Identities = []age.Identity{identity}
	options.Readers = func() (statestore.Readers, error) {
		return statestore.Readers{Recipients: []age.Recipient{identity.Recipient()}}, nil
	}
	return options
}

func open(t *testing.T, options Options) *Store {
	t.Helper()
	s, err := Open(options)
	expect.OK(t, err)
	return s
}

// elsewhere opens the same bucket from a machine that has nothing yet.
func elsewhere(t *testing.T, options Options) *Store {
	t.Helper()
	options.Dir = t.TempDir()
	return open(t, options)
}

func offline(t *testing.T, options Options) *Store {
	t.Helper()
	options.S3 = nil
	return open(t, options)
}

// save stores a snapshot whose content is its name.
func save(t *testing.T, s *Store, name string, hour int) Info {
	t.Helper()
	return saveAs(t, s, described(name, hour))
}

func saveAs(t *testing.T, s *Store, info Info) Info {
	t.Helper()
	info, err := s.Save(t.Context(), info, []byte(secretKeys), sends(etcdSnapshot(info.Name)))
	expect.OK(t, err)
	return info
}

// drop puts a bare snapshot into the directory, as a user would.
func drop(t *testing.T, s *Store, name string, hour int) {
	t.Helper()
	expect.OK(t, os.MkdirAll(string(s.local), 0o700))
	overwrite(t, s, name+".db", string(etcdSnapshot(name)))
	expect.OK(t, os.Chtimes(s.local.path(name+".db"), at(hour), at(hour)))
}

func overwrite(t *testing.T, s *Store, file, content string) {
	t.Helper()
	expect.OK(t, os.WriteFile(s.local.path(file), []byte(content), 0o600))
}

func content(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	expect.OK(t, err)
	return data
}

// fetch also checks that the content is the name.
func fetch(t *testing.T, s *Store, name string) Snapshot {
	t.Helper()
	got, err := s.Fetch(t.Context(), name)
	expect.OK(t, err)
	same(t, etcdSnapshot(name), content(t, got.Path))
	return got
}

func summary(infos []Info) (lines []string) {
	for _, info := range infos {
		lines = append(lines, info.Name+" "+strings.Join(info.Places, ","))
	}
	return lines
}

func wantList(t *testing.T, s *Store, want ...string) {
	t.Helper()
	infos, err := s.List(t.Context())
	expect.OK(t, err)
	same(t, want, summary(infos))
}

// wantFiles compares all in the directory but the lock.
func wantFiles(t *testing.T, s *Store, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(string(s.local))
	expect.OK(t, err)
	var got []string
	for _, entry := range entries {
		if entry.Name() != lockName && entry.Name() != ignoreName {
			got = append(got, entry.Name())
		}
	}
	same(t, want, got)
}

// wantError also checks that err is of no other kind, and holds no secret. kind may be nil.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) {
		t.Fatalf("got %v, want an error that matches %v", err, kind)
	}
	for _, other := range []error{ErrExists, ErrNotFound, ErrCopy} {
		if errors.Is(err, other) && !errors.Is(kind, other) {
			t.Errorf("%q also matches %q", err, other)
		}
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	for _, secret := range []string{secretKeys, accessKey, secretKey, "AGE-SECRET-KEY"} {
		if strings.Contains(err.Error(), secret) {
			t.Errorf("%q holds a secret", err)
		}
	}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}
