package git

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
)

func TestKindsOfLocalRepository(t *testing.T) {
	t.Parallel()
	origin := newRepo(t)
	origin.commit("one")
	origin.commit("two")
	after := func(commands ...[]string) func(repo) string {
		return func(r repo) string {
			r = r.clone()
			for _, command := range commands {
				r.git(command...)
			}
			return r.dir
		}
	}
	looseObjects := []string{"maintenance", "run", "--task=loose-objects"}
	for name, build := range map[string]func(repo) string{
		"git directory": func(r repo) string { return r.path(".git") },
		"bare":          func(r repo) string { return r.clone("--bare").dir },
		"shallow":       func(r repo) string { return r.clone("--no-local", "--depth=1").dir },
		"borrowing":     func(r repo) string { return r.clone("--shared").dir },
		"separate": func(r repo) string {
			return r.clone("--separate-git-dir", filepath.Join(r.t.TempDir(), "git")).dir
		},
		"detached":   after([]string{"checkout", "--detach"}),
		"packed":     after([]string{"gc"}),
		"sparse":     after([]string{"sparse-checkout", "set", "none"}),
		"maintained": after(looseObjects, looseObjects),
		"file URL": func(r repo) string {
			r = r.clone()
			r.git("clone", ".", "a b")
			return "file://" + r.dir + "/a%20b"
		},
		"uncommitted changes": func(r repo) string {
			r = r.clone()
			r.write("cluster.yaml", "staged")
			r.git("add", ".")
			return r.dir
		},
		"pack without its index": func(r repo) string {
			r = r.clone("--no-local")
			r.write(".git/objects/pack/pack-1111111111111111111111111111111111111111.pack", "PACK")
			return r.dir
		},
		"linked worktree": func(r repo) string {
			r = r.clone()
			r.git("worktree", "add", "linked")
			r.git("reset", "--hard", "HEAD~1")
			return r.path("linked")
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantHead(t, open(t, Options{Repo: build(repo{t, origin.dir})}), "two")
		})
	}
}

func TestNoGitProgramIsNeeded(t *testing.T) {
	r := newRepo(t)
	r.commit("one")
	t.Setenv("PATH", t.TempDir())
	wantHead(t, open(t, Options{Repo: "file://" + r.dir}), "one")
}

func TestUnusableLocalRepository(t *testing.T) {
	t.Parallel()
	wantError(t, headError(t, repo{t, t.TempDir()}.source()), nil, "not a git repository")
	wantError(t, headError(t, newRepo(t).source()), ErrUnknownRevision, "make a first commit")
	wantError(t, headError(t, newRepo(t, "--object-format=sha256").source()), nil, "only SHA-1")
	reftable := newRepo(t)
	reftable.write(".git/config", "[extensions]\n\trefStorage = reftable\n")
	wantError(t, headError(t, reftable.source()), nil, "git refs migrate")
}

// The packed ref is an older commit, and applying that would remove hosts.
func TestBrokenRefNeverYieldsTheOlderPackedOne(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("one")
	r.git("pack-refs", "--all")
	r.commit("two")
	wantHead(t, r.source(), "two")
	const ref = ".git/refs/heads/main"
	for _, content := range []string{"", "\x00\x00\x00", "12ab\n"} {
		r.write(ref, content)
		wantError(t, headError(t, r.source()), nil, "refs/heads/main", "git fsck")
	}
	// A link to itself cannot be read, even by root.
	expect.OK(t, os.Remove(r.path(ref)))
	expect.OK(t, os.Symlink("main", r.path(ref)))
	wantError(t, headError(t, r.source()), nil, "refs/heads/main")
}

func TestCommitStaysReadableAcrossARepack(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("one")
	r.git("gc")
	commit := wantHead(t, r.source(), "one")
	r.commit("two")
	r.git("gc")
	wantFile(t, commit.FS(), "cluster.yaml", "one")
}

func TestWatch(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(r repo, to string){
		"packed branch":   func(r repo, to string) { r.git("update-ref", "refs/heads/main", to) },
		"new directories": func(r repo, to string) { r.git("branch", "env/eu/prod", to) },
		"detached head":   func(r repo, to string) { r.git("checkout", "--detach", to) },
		"packed-refs":     func(r repo, _ string) { r.git("pack-refs", "--all") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			first := r.commit("one")
			r.commit("two")
			r.git("pack-refs", "--all")
			hints, err := r.source().Watch(t.Context())
			expect.OK(t, err)
			move(r, first)
			awaitHint(t, hints)
		})
	}
}

func TestWatchFindsARepositoryThatComesLater(t *testing.T) {
	t.Parallel()
	r := repo{t, t.TempDir()}
	source := open(t, Options{Repo: r.dir, Ref: "env/prod"})
	hints, err := source.Watch(t.Context())
	expect.OK(t, err)
	r.git("init", "-b", "env/prod")
	for _, text := range []string{"one", "two"} {
		for want := r.commit(text); ; {
			awaitHint(t, hints)
			if commit, err := source.Head(t.Context()); err == nil && commit.Hash == want {
				break
			}
		}
	}
}

func awaitHint(t *testing.T, hints <-chan struct{}) {
	t.Helper()
	select {
	case <-hints:
	case <-time.After(time.Minute):
		t.Fatal("no hint came")
	}
}

func TestOneSourceFollowsRepacks(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	source := r.source()
	for _, text := range []string{"one", "two"} {
		r.commit(text)
		wantHead(t, source, text)
		r.git("gc", "--prune=now")
		wantHead(t, source, text)
	}
}
