package git

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/fstest"

	"keelson.dev/keelson/internal/expect"
)

func wantFile(t *testing.T, files fs.FS, name, want string) {
	t.Helper()
	if got, err := fs.ReadFile(files, name); string(got) != want || err != nil {
		t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
	}
}

func TestFiles(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.write("a/b/é file", "deep")
	r.write("a.txt", "")
	expect.OK(t, os.Chmod(r.write("hook", "#!/bin/sh"), 0o755))
	expect.OK(t, os.Symlink("../hook", r.path("a/up")))
	r.commit("one")
	files := wantHead(t, r.source(), "one").FS()
	expect.OK(t, fstest.TestFS(files, "a/b/é file", "a.txt", "hook", "a/up"))
	wantFile(t, files, "a/up", "#!/bin/sh")
	if info, err := fs.Stat(files, "hook"); err != nil || info.Mode() != 0o755 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit("one")
	for name, target := range map[string]string{"out": "../other", "absolute": r.path("cluster.yaml"), "loop": "loop"} {
		expect.OK(t, os.Symlink(target, r.path(name)))
	}
	r.write("big", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
	r.git("add", "-A")
	r.git("update-index", "--add", "--cacheinfo", "160000,"+first+",module")
	r.git("commit", "-m", "one")
	files := wantHead(t, r.source(), "one").FS()
	for name, words := range map[string]string{
		"out": "leads out", "absolute": "leads out", "loop": "loop", "big": "Git LFS",
		"module/cluster.yaml": "submodule", "module": "submodule", ".": "directory",
	} {
		_, err := fs.ReadFile(files, name)
		wantError(t, err, nil, name, words)
	}
	for _, name := range []string{"absent", "cluster.yaml/below"} {
		_, err := fs.ReadFile(files, name)
		wantError(t, err, fs.ErrNotExist)
	}
}

func TestBadObjectIsNotTakenForAMissingFile(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("one")
	file := func(hash string) string { return r.path(".git/objects/" + hash[:2] + "/" + hash[2:]) }
	blob := file(r.git("rev-parse", "HEAD:cluster.yaml"))
	other := file(r.run("two", "git", "hash-object", "-w", "--stdin"))
	read := func() error {
		commit, err := r.source().Head(t.Context())
		expect.OK(t, err)
		_, err = fs.ReadFile(commit.FS(), "cluster.yaml")
		return err
	}
	expect.OK(t, os.Rename(other, blob))
	wantError(t, read(), nil, "does not match its hash")
	expect.OK(t, os.Remove(blob))
	if err := read(); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
