package git

import (
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestRevisionsMeanWhatGitSays(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit("one")
	r.git("tag", "light")
	r.git("tag", "-m", "release", "v1")
	r.git("tag", "-m", "nested", "outer", "v1")
	r.git("branch", "agreed")
	r.git("tag", "agreed")
	r.git("tag", "side/old")
	r.git("tag", "env")
	r.git("branch", "env/prod")
	r.git("checkout", "-b", "side")
	side := r.commit("side")
	r.git("checkout", "main")
	r.commit("two")
	r.git("merge", "-s", "ours", "-m", "merge", "side")
	r.git("tag", "twice", first)
	r.git("branch", "twice", side)
	r.git("tag", "file", "HEAD:cluster.yaml")

	for name, source := range map[string]*Source{"local": r.source(), "remote": serve(r).source()} {
		for _, revision := range []string{
			"light", "v1", "v1^{}", "outer", "agreed", "env", "env/prod", "side", "HEAD", "@", "main", "HEAD~",
			"HEAD~2", "HEAD^2", "@^^",
			"main^2~1", "HEAD^0", "v1^{commit}", "heads/twice", "refs/tags/twice", side, side[:8],
			strings.ToUpper(side) + "~1",
		} {
			commit, err := source.Resolve(t.Context(), revision)
			if want := r.git("rev-parse", revision+"^{commit}"); err != nil || commit.Hash != want {
				t.Errorf("%s %s: got %v, %v; want %s", name, revision, commit, err, want)
			}
		}
		for revision, kind := range map[string]error{
			"twice": ErrAmbiguous, "absent": ErrUnknownRevision, "heads": ErrUnknownRevision,
			"HEAD~9": ErrUnknownRevision,
			"HEAD^3": ErrUnknownRevision, strings.Repeat("1", 40): ErrUnknownRevision, "file": errNotCommit,
		} {
			_, err := source.Resolve(t.Context(), revision)
			wantError(t, err, kind)
		}
	}
}

func TestNotARevision(t *testing.T) {
	for _, text := range []string{"a..b", "HEAD@{1}", "HEAD:file", "../config", "main^{tree}", "~1", "a b", "HEAD~-1"} {
		_, err := Open(Options{Repo: ".", Ref: text})
		wantError(t, err, nil, "is not a revision")
	}
}

func TestHistory(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	one := r.commit("one")
	two := r.commit("two")
	three := r.commit("three")
	whole, shallow := r.source(), r.clone("--no-local", "--depth=1").source()
	for _, test := range []struct {
		source               *Source
		ancestor, descendant string
		want                 bool
	}{
		{whole, one, three, true}, {whole, three, two, false}, {whole, two, two, false},
		{whole, "", two, false}, {whole, strings.Repeat("1", 40), two, false}, {shallow, one, three, false},
	} {
		got, err := test.source.IsAncestor(t.Context(), test.ancestor, test.descendant)
		if got != test.want || err != nil {
			t.Errorf("%+v: got %v, %v", test, got, err)
		}
	}
	_, err := shallow.Resolve(t.Context(), "HEAD~1")
	wantError(t, err, ErrUnknownRevision, "--unshallow")
}

func TestIsShallow(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("one")
	r.commit("two")
	clone, linked := r.clone("--no-local", "--depth=1"), t.TempDir()
	clone.git("worktree", "add", "--detach", linked)
	for location, want := range map[string]bool{
		r.dir: false, r.path("absent"): false, serve(r).address(): false,
		clone.dir: true, linked: true, r.clone("--bare", "--no-local", "--depth=1").dir: true,
	} {
		if got := open(t, Options{Repo: location}).IsShallow(); got != want {
			t.Errorf("%s: got %t", location, got)
		}
	}
}

func TestSubjectIsOnePrintableLine(t *testing.T) {
	if got := subject("\nAdd\r\nweb-1\x1b[2J\r\n\r\nbody"); got != "Add web-1 [2J" {
		t.Errorf("got %q", got)
	}
}

// Every pass with a new commit asks whether that is older than the accepted one.
func TestANewerCommitIsToldWithoutTheWholeHistory(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	oldest := r.commit("one")
	r.commit("two")
	r.commit("three")
	accepted, newest := r.commit("four"), r.commit("five")
	damaged := ".git/objects/" + oldest[:2] + "/" + oldest[2:]
	expect.OK(t, os.Remove(r.path(damaged)))
	r.write(damaged, "not to be read")
	if got, err := r.source().IsAncestor(t.Context(), newest, accepted); got || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}
