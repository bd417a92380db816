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

func newCluster(t testing.TB, size int) *cluster {
	// The user's own SSH configuration and agent have no say.
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	hosts, repo := fleet.Start(t, size+spare), t.TempDir()
	c := &cluster{t: t, fleet: hosts, options: reconcile.Options{
		Repo: repo, State: t.TempDir(), Artifacts: hosts.Artifacts,
		SSH: reconcile.SSHOptions{KeyFiles: []string{hosts.KeyFile}, KnownHosts: hosts.KnownHosts},
	}}
	c.git(repo, "init")
	c.commit(size)
	c.pass(state.Applied)
	return c
}

func (c *cluster) commit(size int) {
	c.size = size
	err := os.WriteFile(filepath.Join(c.options.Repo, "cluster.yaml"), c.fleet.ClusterFile(size), 0o600)
	if err != nil {
		c.t.Fatal(err)
	}
	c.git(c.options.Repo, "add", ".")
	c.git(c.options.Repo, "commit", "-m", "List the hosts")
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
