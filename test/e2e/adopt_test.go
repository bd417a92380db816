//go:build lab && long

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/kubeadm"
)

// inheritance is a cluster of kubeadm's with its users in it, and its file committed.
type inheritance struct {
	*takeover
	old *kubeadm.Cluster
	// file is the cluster file, and members has etcd's IDs and names.
	file, members string
	// before has each host's installation.
	before map[string][]string
	// services is nil in stories that spare the processor those probes.
	services *serviceProbe
}

func inherit(t *testing.T, options kubeadm.Options) *inheritance {
	t.Helper()
	c := drive.New(t, slices.Compact(slices.Sorted(slices.Values(
		slices.Concat(options.Planes, options.Workers, options.Etcd))))...)
	t.Cleanup(func() { tellOfHosts(t, c) })
	old := kubeadm.Create(c, options)
	i := &inheritance{old: old, before: map[string][]string{}}
	i.takeover = moveIn(c, old.Kubeconfig, old.Planes, old.Workers[0])
	i.members = i.memberIDs()
	for _, host := range old.Hosts() {
		i.before[host] = installation(c, host)
	}
	i.file = c.Start("import", "kubeadm", "--user", "ops", c.Machines[old.Planes[0]].Address.String()).Exits(0).Output()
	t.Log(i.file)
	c.CommitText("describe the cluster", i.file)
	return i
}

// installation lists a host's installed files with their modes and sums, and its units' states.
func installation(c *drive.Cluster, host string) []string {
	c.Helper()
	return strings.Split(c.On(host, `
set -- $(ls -d /etc/kubernetes /etc/ssl/etcd /etc/etcd.env /etc/containerd /etc/cni /opt/cni /etc/sysctl.d \
  /etc/systemd/system /usr/local/lib/systemd /usr/lib/systemd/system/kubelet* /var/lib/kubelet/config.yaml \
  /etc/keelson /opt/keelson /var/lib/keelson 2>/dev/null || true)
find "$@" \( ! -type d -o -name keelson \) -printf '%p %m %u %l\n' | sort
find "$@" -type f -exec md5sum {} + | sort -k 2
for unit in kubelet etcd containerd kube-apiserver kube-proxy keelson-proxy k8s-certs-renew.timer; do
  echo $unit $(systemctl is-enabled $unit) $(systemctl is-active $unit)
done`), "\n")
}

// memberIDs asks the first member, with the certificate of whoever runs it.
func (i *inheritance) memberIDs() string {
	i.c.Helper()
	return i.c.On(i.old.Etcd[0], `
if [ -d /etc/ssl/etcd ]; then cd /etc/ssl/etcd/ssl; set -- ca.pem admin-$HOSTNAME.pem admin-$HOSTNAME-key.pem
else cd /etc/kubernetes/pki/etcd; set -- ca.crt healthcheck-client.crt healthcheck-client.key; fi
etcdctl --cacert $1 --cert $2 --key $3 --endpoints https://127.0.0.1:2379 member list | cut -d , -f 1-4,6 | sort`)
}

// run gives a command that must succeed unnoticed, and leave just these hosts to Keelson.
func (i *inheritance) run(t *testing.T, command string, adopted ...string) {
	t.Helper()
	if i.services != nil {
		// Earlier faults of the story's own making do not count.
		i.services.noGap(i.old.Nodes()...)
	}
	i.during(t, func() { i.c.Start(append(strings.Fields(command), "--yes")...).Exits(0) })
	i.standsWith(t, adopted...)
	if i.services == nil {
		return
	}
	switch command {
	case "adopt undo":
		i.services.undone()
	case "adopt finish":
		i.services.finished()
	default:
		i.services.mixed(adopted...)
	}
	i.services.noGap()
}

// standsWith checks that these hosts run Keelson's components alone, and that the others are as they were.
func (i *inheritance) standsWith(t *testing.T, adopted ...string) {
	t.Helper()
	c, nodes := i.c, i.old.Nodes()
	for _, host := range i.old.Hosts() {
		if !slices.Contains(adopted, host) {
			// Binaries are staged on all hosts before the first is drained.
			now := slices.DeleteFunc(installation(c, host), func(line string) bool {
				staged := strings.Contains(line, "/opt/keelson") || strings.Contains(line, "/var/lib/keelson")
				// The network plugin's pod has written this while the host was a Node.
				plugins := !slices.Contains(i.old.Nodes(), host) && strings.Contains(line, "/etc/cni/net.d/")
				return staged && len(adopted) > 0 || plugins
			})
			if diff := cmp.Diff(i.before[host], now); diff != "" {
				t.Errorf("%s is not as its installer left it:\n%s", host, diff)
			}
			continue
		}
		runsOursAlone(t, c, host)
		if !slices.Contains(nodes, host) {
			nodes = append(nodes, host)
		}
	}
	c.Eventually("the Nodes", func() error { return c.NodesAre(nodes...) })
	equal(t, "etcd's members", i.memberIDs(), i.members)
}

func runsOursAlone(t *testing.T, c *drive.Cluster, host string) {
	t.Helper()
	// A process's name would not do: a child of the kubelet has that until it runs its own program.
	programs := c.On(host, `readlink /proc/[0-9]*/exe | grep -E '/(etcd|kube[^/]*)( \(deleted\))?$' || true`)
	contains(t, programs, "/kubelet", "/kube-proxy")
	for _, program := range strings.Fields(programs) {
		if !strings.HasPrefix(program, "/opt/keelson/") {
			t.Errorf("%s still runs %s", host, program)
		}
	}
}

// finished checks that the cluster is an ordinary one of Keelson's.
func (i *inheritance) finished(t *testing.T, hosts ...string) {
	t.Helper()
	c := i.c
	for _, host := range hosts {
		equal(t, "what is left on "+host, c.On(host,
			"ls -d /var/lib/keelson/inherited /etc/kubernetes/pki/etcd/ca.key "+
				"/var/lib/keelson/original/etc/kubernetes /etc/ssl/etcd/ssl/ca-key.pem 2>/dev/null || true"), "")
	}
	equal(t, "the DaemonSets", c.Kubectl("-n", "kube-system", "get", "daemonsets", "-o", "name"),
		"daemonset.apps/lab-network")
	contains(t, c.Etcdctl(i.old.Etcd[0], "get /registry/secrets/default/word | tr -cd '[:print:]'"),
		"k8s:enc:secretbox:v1:")
	c.Settled()
}

func TestLongAdopt(t *testing.T) {
	i := inherit(t, kubeadm.Options{Planes: []string{"cp-1"}, Workers: []string{"w-1"}})
	c := i.c

	chapter(t, c, "nothing changes unasked", func(t *testing.T) {
		c.Start("reconcile", "--once").Exits(3, "foreign-host", "keelson adopt")
		c.Start("adopt").Exits(3, "--yes")
		i.standsWith(t)
	})
	chapter(t, c, "status is true while the old installer has the API", func(*testing.T) {
		pass := c.Start("adopt", "w-1", "--yes")
		c.Eventually("the drain in the status", func() error {
			status := c.Start("status")
			status.Wait()
			return has(status.Output(), "cordoned")
		})
		pass.Exits(0)
	})
	chapter(t, c, "an adoption", func(t *testing.T) {
		i.run(t, "adopt", "cp-1", "w-1")
		c.Settled()
	})
	chapter(t, c, "an undo", func(t *testing.T) {
		i.run(t, "adopt undo")
		i.old.AwaitReady()
		c.Start("adopt", "undo", "--yes").Exits(3, "has been given back")
		status := c.Start("status", "-o", "json")
		status.Wait()
		equal(t, "the hosts in the status", len(drive.Decode[struct{ Hosts []struct{} }](status).Hosts), 0)
		refusedBy(t, c.Once(3), "foreign-host")
	})
	chapter(t, c, "the state is lost before any host has the keys from Keelson", func(t *testing.T) {
		c.Start("adopt", "w-1", "--yes").Exits(0)
		c.Must(os.RemoveAll(c.State))
		c.Start("state", "recover").Exits(0, "the adoption from kubeadm is unfinished")
		c.Start("resume").Exits(0)
		i.during(t, func() { c.Once(0) })
		i.standsWith(t, "w-1")
		c.Start("adopt", "undo", "--yes").Exits(3, "undo ended when the state was recovered")
	})
	chapter(t, c, "an adoption to the end", func(t *testing.T) {
		i.run(t, "adopt", "cp-1", "w-1")
		i.run(t, "adopt finish", "cp-1", "w-1")
		i.finished(t, "cp-1", "w-1")
	})
}
