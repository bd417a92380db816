package bundle_test

import (
	"errors"
	"os"
	"testing"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func fixtureCommit() *bundle.Bundle {
	loaded := expect.Must(bundle.Load(os.DirFS("testdata/v1/repo"), "cluster.yaml", "cluster.yaml"))
	loaded.Commit = "cccc"
	return loaded
}

func TestFormat1(t *testing.T) {
	want := fixtureCommit()
	stored := expect.Must(bundle.Decode(expect.Must(os.ReadFile("testdata/v1/commit.json"))))
	expect.Same(t, "commit-92cd819e8af70fe1767f6d6f2c3296e2.json", bundle.SecretName(stored.Digest))
	want.Digest = want.FirstDigest()
	want.Given = want.Given.WithFirstDefaults()
	want.Spec = want.Given
	expect.Same(t, want, stored)
}

// The digest is compared too: were it to move, an upgrade would make every commit look new, and void its approval.
func TestFormat2(t *testing.T) {
	expect.Same(t, fixtureCommit(), expect.Must(bundle.Decode(expect.Must(os.ReadFile("testdata/v2/commit.json")))))
}

// This commit leaves every key to its default. The first release gave it the second digest.
func TestNoDefaultMovesADigest(t *testing.T) {
	sparse := expect.Must(load(tree(rewritten("hooks: [",
		"hooks: [{name: a, when: pre-remove, run: a}, {name: b, when: pre-destroy, run: b}, "+
			"{name: c, when: post-remove, run: c}, {name: d, when: reimage, run: d}, "))))
	expect.Same(t, "5a251d2e8afaa991a09eedac24152dfc", sparse.Digest)
	expect.Same(t, "36faf201789bcc43baa93c2f51510f29", sparse.FirstDigest())
}

func TestAStoredCommitGetsTodaysDefaults(t *testing.T) {
	const stored = `{"formatVersion":1,"digest":"1111","spec":{"name":"prod","kubernetes":{"version":"1.34.3"},` +
		`"hosts":[{"name":"a","address":"a","roles":["etcd","controlplane"]}],` +
		`"images":{"pause":"example.com/pause:1"}}}`
	decoded := expect.Must(bundle.Decode([]byte(stored)))
	expect.Same(t, "1111", decoded.Digest)
	expect.Same(t, "example.com/pause:1", decoded.Spec.Images.Pause)
	expect.Same(t, &spec.Snapshots{Schedule: "*-*-* 00/6:00:00", Keep: 8}, decoded.Spec.Etcd.Snapshots)
}

func TestANewerCommitIsRefused(t *testing.T) {
	_, err := bundle.Decode([]byte(`{"spec":{"kubernetes":{"version":"latest"}},"formatVersion":3}`))
	if !errors.Is(err, state.ErrNewerFormat) {
		t.Fatalf("got %v", err)
	}
	expect.Same(t, "it was written by a newer Keelson: it has format 3, and this release reads up to 2; use a newer Keelson", err.Error())
}
