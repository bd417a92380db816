//go:build lab

package shipping

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"keelson.dev/keelson/internal/expect"
)

var condaPackages = []string{"actionlint==1.7.12", "shellcheck==0.11.0", "gnupg==2.5.18", "openssh==10.5p1"}

// tools holds the programs from conda-forge, and built holds keelson.
var tools, built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "keelson-shipping"); err == nil {
		defer os.RemoveAll(built)
		err = errors.Join(install(),
			runOnce(nil, "go", "build", "-buildvcs=false", "-o", built, "keelson.dev/keelson/cmd/keelson"))
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func runOnce(env []string, program string, args ...string) error {
	command := exec.CommandContext(context.Background(), program, args...)
	command.Env = append(os.Environ(), env...)
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, said)
	}
	return nil
}

// install needs the network only once. The programs know their own directory, so it cannot be renamed into place.
func install() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	prefix := filepath.Join(cache, "keelson-test",
		fmt.Sprintf("shipping-%.4x", sha256.Sum256([]byte(fmt.Sprint(condaPackages)))))
	tools = filepath.Join(prefix, "bin")
	lock := flock.New(prefix + ".lock")
	if err := errors.Join(os.MkdirAll(filepath.Dir(prefix), 0o755), lock.Lock()); err != nil {
		return err
	}
	defer lock.Close()
	done := filepath.Join(prefix, "installed")
	if _, err := os.Stat(done); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Otherwise micromamba lists the environment in the user's home.
	settings := filepath.Join(built, "settings.yaml")
	if err := errors.Join(os.RemoveAll(prefix),
		os.WriteFile(settings, []byte("register_envs: false\n"), 0o644)); err != nil {
		return err
	}
	env := []string{
		"MAMBARC=" + settings, "MAMBA_ROOT_PREFIX=" + built, "CONDA_PKGS_DIRS=" + filepath.Join(built, "pkgs"),
	}
	args := []string{
		"create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", prefix,
	}
	if err := runOnce(env, "micromamba", append(args, condaPackages...)...); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o644)
}

// user has a shell in an empty home, and nothing of the environment of whoever runs the tests.
type user struct {
	*testing.T
	home string
	env  []string
}

const clusterFile = `apiVersion: keelson.dev/v1
kind: Cluster
name: prod
kubernetes: {version: 1.34.3}
hosts:
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: w-1, address: 198.51.100.21, roles: [worker]}
  - {name: w-2, address: 198.51.100.22, roles: [worker]}
  - {name: w-3, address: 198.51.100.23, roles: [worker]}
`

// newUser has clusterFile committed in ~/infra.
func newUser(t *testing.T) *user {
	u := &user{T: t, home: t.TempDir()}
	u.env = []string{"HOME=" + u.home, "PATH=" + built + ":" + tools + ":" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	u.write(".gitconfig", "[user]\nname = Ops\nemail = ops@example.com\n[init]\ndefaultBranch = main\n")
	u.write("infra/cluster.yaml", clusterFile)
	u.run("cd infra; git init -q; git add .; git commit -qm Create")
	return u
}

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

func (u *user) write(name, text string) {
	u.Helper()
	expect.OK(u.T, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	expect.OK(u.T, os.WriteFile(u.path(name), []byte(text), 0o600))
}

func (u *user) shell(script string) *exec.Cmd {
	command := exec.CommandContext(u.Context(), "bash", "-eo", "pipefail", "-c", script)
	command.Dir, command.Env = u.home, u.env
	return command
}

func (u *user) run(script string, phrases ...string) string {
	u.Helper()
	return u.exits(0, script, phrases...)
}

// exits checks a script's status and its output, which it returns.
func (u *user) exits(status int, script string, phrases ...string) string {
	u.Helper()
	command := u.shell(script)
	said, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status {
		u.Fatalf("%s\nended with %v, want status %d:\n%s", script, err, status, said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(string(said), phrase) {
			u.Errorf("%s\ndid not say %q:\n%s", script, phrase, said)
		}
	}
	return string(said)
}
