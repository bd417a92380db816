//go:build lab

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

// listFiles shows any write to what Keelson keeps on a host, even of the same content, and a new directory for etcd's
// data.
const listFiles = `
find /etc /opt /usr/local /var/lib/keelson -path /opt/containerd -prune -o ! -type d -printf '%p %i %s %T@\n' | sort
find /var/lib/etcd -mindepth 1 -maxdepth 1 -printf '%p %i\n' 2>/dev/null | sort`

// listRunning shows a reboot, a restart of one of Keelson's units, and a change of the routes to pods.
const listRunning = `
cat /proc/sys/kernel/random/boot_id
systemctl show -p Id,InvocationID,ActiveState ` + services + ` | xargs -n 3
ip route show proto 75`

// describe lists the hosts' files and units, and etcd's members as the first host knows them.
func describe(c *drive.Cluster, hosts ...string) []string {
	c.Helper()
	lines := strings.Split(c.Etcdctl(hosts[0], "member list | sort"), "\n")
	for _, host := range hosts {
		for line := range strings.SplitSeq(c.On(host, listFiles+listRunning), "\n") {
			lines = append(lines, host+": "+line)
		}
	}
	return lines
}

// changesNothing fails the test, and lets it go on, if the hosts differ after the action. The first must be an etcd
// member.
func changesNothing(t *testing.T, c *drive.Cluster, hosts []string, action func()) {
	t.Helper()
	keeps(t, func() []string { return describe(c, hosts...) }, action)
}

// changesOnlyEpochs is changesNothing for a pass that has changed the state, and tells the hosts so.
func changesOnlyEpochs(t *testing.T, c *drive.Cluster, hosts []string, action func()) {
	t.Helper()
	isEpoch := func(line string) bool { return strings.Contains(line, " /var/lib/keelson/epoch ") }
	keeps(t, func() []string { return slices.DeleteFunc(describe(c, hosts...), isEpoch) }, action)
}

func keeps(t *testing.T, look func() []string, action func()) {
	t.Helper()
	before := look()
	action()
	if after := look(); !slices.Equal(before, after) {
		t.Errorf("the hosts have changed.\nNew:\n%s\nGone:\n%s", onlyIn(after, before), onlyIn(before, after))
	}
}

func onlyIn(lines, others []string) string { return strings.Join(except(lines, others...), "\n") }

// copyOf copies a state or a checkout, as someone does who takes it to another machine. The copy lasts as long as t.
func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), filepath.Base(dir))
	if said, err := exec.CommandContext(t.Context(), "cp", "-a", dir, copied).CombinedOutput(); err != nil {
		t.Fatalf("copy %s: %v\n%s", dir, err, said)
	}
	return copied
}
