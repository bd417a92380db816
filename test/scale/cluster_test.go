package scale

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/fleet"
)

const spare = 3

// cluster is one that Keelson has created on a fleet, which has hosts to spare.
type cluster struct {
	t       testing.TB
	fleet   *fleet.Fleet
	size    int
	options reconcile.Options
}

// newRepository is a cluster that has no hosts and no commit yet.
func newRepository(t testing.TB) *cluster {
	// The user's own SSH configuration and agent have no say.
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	c := &cluster{t: t, options: reconcile.Options{Repo: t.TempDir(), State: t.TempDir()}}
	c.git(c.options.Repo, "init")
	return c
}

func newCluster(t testing.TB, size int) *cluster {
	c := newRepository(t)
	c.startFleet(size)
	c.commit(size)
	c.pass(state.Applied)
	return c
}

func (c *cluster) startFleet(size int) {
	c.fleet, c.size = fleet.Start(c.t, size+spare), size
	c.options.Artifacts = c.fleet.Artifacts
	c.options.SSH = reconcile.SSHOptions{KeyFiles: []string{c.fleet.KeyFile}, KnownHosts: c.fleet.KnownHosts}
}

func (c *cluster) put(name, text string) (path string) {
	path = filepath.Join(c.options.Repo, name)
	expect.OK(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	expect.OK(c.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c *cluster) commit(size int) {
	c.size = size
	c.put("cluster.yaml", string(c.fleet.ClusterFile(size)))
	c.push()
}

func (c *cluster) push() {
	c.git(c.options.Repo, "add", "-A")
	c.git(c.options.Repo, "commit", "--allow-empty", "-m", "Change the files")
}

func (c *cluster) git(dir string, args ...string) {
	command := exec.CommandContext(c.t.Context(), "git",
		append([]string{"-c", "user.name=Ops", "-c", "user.email=ops@example.com"}, args...)...)
	command.Dir, command.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	if output, err := command.CombinedOutput(); err != nil {
		c.t.Fatalf("git %q: %v: %s", args, err, output)
	}
}

// command is a pass in a process of its own.
func (c *cluster) command(keelson string) []string {
	return []string{
		keelson, "reconcile", "--once", "--repo", c.options.Repo, "--state", c.options.State,
		"--artifacts", c.fleet.Artifacts, "--ssh-key", c.fleet.KeyFile, "--known-hosts", c.fleet.KnownHosts,
	}
}

// pass runs one in this process.
func (c *cluster) pass(want state.Outcome) state.Pass {
	c.t.Helper()
	r := expect.Must(reconcile.New(c.options))
	defer r.Close()
	pass := expect.Must(r.Once(c.t.Context()))
	if pass.Outcome != want {
		c.t.Fatalf(
			"the pass ended as %s, not %s: %s %v %v\nIf Keelson's scripts have changed, the fleet must learn of that.",
			pass.Outcome, want, pass.Error, pass.Refusals, pass.Held[:min(3, len(pass.Held))])
	}
	return pass
}
