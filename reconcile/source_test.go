package reconcile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestANewCommitIsFoundFreshWithoutReadingOldHistory(t *testing.T) {
	s := newSite(t)
	root := s.Commit("1")
	older := s.Commit("2")
	newer := s.Commit("3")
	history := func(target, accepted string) diff.History {
		current := &state.State{Accepted: &state.Revision{Commit: accepted}}
		return expect.Must(expect.Must(New(s.options)).history(t.Context(), &bundle.Bundle{Commit: target}, current))
	}
	expect.Same(t, diff.Ancestor, history(older, newer))
	expect.Same(t, diff.Unrelated, history(newer, strings.Repeat("1", 40)))

	// Whoever reads the first commit now fails.
	object := filepath.Join(s.options.Repo, ".git", "objects", root[:2], root[2:])
	expect.Same(t, nil, os.Remove(object))
	s.Put(object, "rubbish")
	expect.Same(t, diff.Descendant, history(newer, older))
}
