package bundle_test

import (
	"errors"
	"os"
	"testing"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

// The digest is compared too: were it to move, an upgrade would make every commit look new, and void its approval.
func TestFormat1(t *testing.T) {
	want := expect.Must(bundle.Load(os.DirFS("testdata/v1/repo"), "cluster.yaml", "cluster.yaml"))
	want.Commit = "cccc"
	stored := expect.Must(bundle.Decode(expect.Must(os.ReadFile("testdata/v1/commit.json"))))
	expect.Same(t, want, stored)
	expect.Same(t, "commit-92cd819e8af70fe1767f6d6f2c3296e2.json", bundle.SecretName(stored.Digest))
}

func TestANewerCommitIsRefused(t *testing.T) {
	_, err := bundle.Decode([]byte(`{"spec":{"kubernetes":{"version":"latest"}},"formatVersion":2}`))
	if !errors.Is(err, state.ErrNewerFormat) {
		t.Fatalf("got %v", err)
	}
	expect.Same(t, "it was written by a newer Keelson: it has format 2, and this release reads up to 1; use a newer Keelson", err.Error())
}
