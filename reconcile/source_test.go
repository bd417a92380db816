package reconcile

import (
	"os"
	"path/filepath"
	"testing"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestANewCommitIsFoundFreshWithoutReadingOldHistory(t *testing.T) {
	s := newSite(t)
	root, older, newer := s.commit("1"), s.commit("2"), s.commit("3")
	stale := func(target, accepted string) (bool, error) {
		return expect.Must(New(s.options)).stale(t.Context(), &bundle.Bundle{Commit: target, Digest: target}, &state.State{Accepted: &state.Revision{Commit: accepted}})
	}
	expect.Same(t, true, expect.Must(stale(older, newer)))

	// Whoever reads the first commit now fails.
	object := filepath.Join(s.options.Repo, ".git", "objects", root[:2], root[2:])
	expect.Same(t, nil, os.Remove(object))
	s.write(object, "rubbish")
	expect.Same(t, false, expect.Must(stale(newer, older)))
}
