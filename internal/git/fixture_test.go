package git

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

// TestMain keeps the developer's own settings and keys out of the tests.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "SSH_AUTH_SOCK" {
			os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"HOME": "/nonexistent", "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "Ops", "GIT_AUTHOR_EMAIL": "ops@example.com",
		"GIT_COMMITTER_NAME": "Ops", "GIT_COMMITTER_EMAIL": "ops@example.com",
	} {
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// wantError checks the kind, unless it is nil, and the words.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) {
		t.Fatalf("got %v, want an error of kind %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

// repo is a directory in which the real git program works.
type repo struct {
	t   *testing.T
	dir string
}

func newRepo(t *testing.T, flags ...string) repo {
	r := repo{t, t.TempDir()}
	r.git(append([]string{"init", "--template=", "-b", "main"}, flags...)...)
	return r
}

func (r repo) run(input, program string, arguments ...string) string {
	r.t.Helper()
	command := exec.CommandContext(r.t.Context(), program, arguments...)
	var complaint strings.Builder
	command.Dir = r.dir
	command.Stdin = strings.NewReader(input)
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		r.t.Fatalf("%s %q: %v: %s", program, arguments, err, &complaint)
	}
	return strings.TrimSpace(string(output))
}

func (r repo) git(arguments ...string) string {
	r.t.Helper()
	return r.run("", "git", append([]string{"-c", "maintenance.auto=false"}, arguments...)...)
}

func (r repo) path(name string) string { return filepath.Join(r.dir, name) }

func (r repo) write(name, content string) string {
	r.t.Helper()
	expect.OK(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	expect.OK(r.t, os.WriteFile(r.path(name), []byte(content), 0o600))
	return r.path(name)
}

// commit makes text both the message and the content of cluster.yaml.
func (r repo) commit(text string, flags ...string) string {
	r.t.Helper()
	r.write("cluster.yaml", text)
	r.git("add", "-A")
	r.git(append([]string{"commit", "-m", text}, flags...)...)
	return r.git("rev-parse", "HEAD")
}

func (r repo) clone(flags ...string) repo {
	clone := repo{r.t, r.t.TempDir()}
	clone.git(append(append([]string{"clone", "--template="}, flags...), r.dir, ".")...)
	return clone
}

func open(t *testing.T, options Options) *Source {
	t.Helper()
	if options.CacheDir == "" {
		options.CacheDir = t.TempDir()
	}
	source, err := Open(options)
	expect.OK(t, err)
	return source
}

func (r repo) source() *Source { return open(r.t, Options{Repo: r.dir}) }

// wantHead checks that the head is the one that commit(text) made.
func wantHead(t *testing.T, source *Source, text string) *Commit {
	t.Helper()
	commit, err := source.Head(t.Context())
	expect.OK(t, err)
	content, err := fs.ReadFile(commit.FS(), "cluster.yaml")
	if err != nil || string(content) != text || commit.Subject != text {
		t.Fatalf("got commit %q with %q, %v; want %q", commit.Subject, content, err, text)
	}
	return commit
}

func headError(t *testing.T, source *Source) error {
	_, err := source.Head(t.Context())
	return err
}
