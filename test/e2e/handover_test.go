//go:build lab && long

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
)

// This runs before TestMain enters the lab, from which no module can be fetched.
var oldRelease, errOldRelease = drive.BuildRelease(drive.FirstRelease)

func TestLongHandOver(t *testing.T) {
	if errOldRelease != nil {
		t.Fatal(errOldRelease)
	}
	hosts := []string{"cp", "w"}
	c := drive.New(t, "cp", "w", "solo")
	c.Release = oldRelease
	// On port 53, a CoreDNS that served loopback would forward to itself.
	for _, name := range hosts {
		c.On(name, "echo nameserver 127.0.0.1 >/etc/resolv.conf")
	}
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, "w")
	c.Write("addons/server.yaml", web("server", 1, ""))
	c.Write("addons/settings.yaml",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}")
	c.More = "addons: [addons]"
	commit := c.Apply("create the cluster").Commit
	c.Whole()
	oldKubeconfig := c.Kubeconfig()
	c.Create(web("client", 1, ""))
	createSecret(c)
	reaches(c, "client", "server")
	c.Start("snapshot", "save", "old").Exits(0)
	recipient, identity := ageKey(c)
	oldBackup := filepath.Join(t.TempDir(), "backup.age")
	c.Start("state", "backup", oldBackup, "--age-recipient", recipient).Exits(0)
	const workloads = "app in (client, server)"
	running, objects := pods(c, workloads), objectIDs(c)
	oldState := copyOf(t, c.State)
	oldPasses := passesOf(c)
	clusterID := statusOf(c).ClusterID
	c.Start("pause", "--reason", "a new Keelson").Exits(0)
	c.Release = ""

	chapter(t, c, "a request of the old release holds", func(t *testing.T) {
		changesOnlyEpochs(t, c, hosts, func() { refusedBy(t, c.Once(3), "paused") })
		c.Start("resume").Exits(0)
	})

	chapter(t, c, "passes become idle, and no pod is restarted", func(t *testing.T) {
		c.Start("plan").Exits(0)
		failedLookups := keepLookingUp(c, "client")
		for _, step := range c.Once(0).Steps {
			if slices.Contains([]string{"add", "remove", "drain", "reboot", "reimage", "restore"}, step.Action) {
				t.Errorf("the hand-over took the step %+v", step)
			}
		}
		c.Shows("53 53", "get", "pods", "-n", "kube-system", "-l", "k8s-app=kube-dns", "-o",
			"jsonpath={.items[*].spec.containers[0].ports[0].containerPort}")
		equal(t, "the look-ups that failed while CoreDNS moved to port 53", failedLookups(), "0")
		changesNothing(t, c, hosts, func() { equal(t, "the second pass", c.Once(0).Outcome, state.Unchanged) })
		c.UseKubeconfig(oldKubeconfig)
		equal(t, "the Secret", secret(c), "swordfish")
		c.Whole()
		reaches(c, "client", "server")
		equal(t, "the pods", pods(c, workloads), running)
		equal(t, "the objects", objectIDs(c), objects)
		now := statusOf(c)
		equal(t, "the cluster", now.ClusterID, clusterID)
		equal(t, "the accepted and the completed commit", now.Accepted+" "+now.Completed, commit+" "+commit)
		passes := passesOf(c)
		for i, old := range oldPasses {
			equal(t, "the start of an old pass", passes[i].Started, old.Started)
			equal(t, "the number of its steps", len(passes[i].Steps), len(old.Steps))
		}
	})

	chapter(t, c, "the old release's add-ons are repaired", func(t *testing.T) {
		c.Kubectl("patch", "configmap", "settings", "-p", `{"data": {"colour": "blue"}}`)
		c.Once(0)
		equal(t, "the edited object", c.Kubectl("get", "configmap", "settings", "-o", "jsonpath={.data.colour}"), "red")
		equal(t, "the pods", pods(c, workloads), running)
	})

	chapter(t, c, "the old snapshot restores", func(t *testing.T) {
		c.Kubectl("delete", "secret/word", "deployment/client")
		c.Kubectl("create", "configmap", "later")
		c.Start("snapshot", "restore", "old", "--yes").Exits(0)
		c.Whole()
		equal(t, "the Secret", secret(c), "swordfish")
		equal(t, "the objects", objectIDs(c), objects)
		reaches(c, "client", "server")
		c.Create(web("fresh", 1, ""))
		reaches(c, "fresh", "server")
	})

	chapter(t, c, "the old release refuses what is newer", func(t *testing.T) {
		c.Release = oldRelease
		defer func() { c.Release = "" }()
		stored := func() string { return c.Git("hash-object", filepath.Join(c.State, "state.json")) }
		before := stored()
		changesNothing(t, c, hosts, func() {
			c.Start("reconcile", "--once").Exits(1, "written by a newer Keelson")
			c.Start("destroy", "--yes").Exits(1, "written by a newer Keelson")
		})
		equal(t, "the state", stored(), before)

		// It can read a copy of the state that it left, but knows nothing of epochs.
		c.Hosts["w"] = drive.Entry{Roles: drive.Worker, More: "components: {kubelet: {config: {maxPods: 50}}}"}
		c.Commit("change a worker")
		changesNothing(t, c, hosts, func() {
			c.Start("reconcile", "--once", "--state", oldState).Exits(1, "a newer Keelson manages this host")
			c.Start("destroy", "--yes", "--state", oldState).Exits(4, "clean-up owed")
		})
		c.Put(drive.Worker, "w")
		c.Commit("take the change back")
	})

	chapter(t, c, "the old backup recovers", func(t *testing.T) {
		c.State = filepath.Join(t.TempDir(), "state")
		c.Start("state", "recover", oldBackup, "--age-identity", identity).Exits(0)
		equal(t, "the cluster", statusOf(c).ClusterID, clusterID)
		c.Kubeconfig()
		equal(t, "the Secret", secret(c), "swordfish")
	})

	// A creation is begun anew when its commit has changed, so this shows that the same commit counts as the same.
	chapter(t, c, "a creation that the old release began is resumed", func(t *testing.T) {
		other := c.Sibling("other")
		other.Release = oldRelease
		other.Put(drive.All, "solo")
		other.Commit("create another cluster")
		creation := other.Start("reconcile", "--once")
		creation.Says("solo: add etcd: done")
		equal(t, "the creation was killed", creation.Kill(), true)
		begun := statusOf(other)
		equal(t, "the phase", begun.Phase, state.Creating)
		other.Etcdctl("solo", "put /begun yes")

		other.Release = ""
		other.Once(0)
		other.Whole()
		equal(t, "the cluster", statusOf(other).ClusterID, begun.ClusterID)
		equal(t, "what etcd held before", other.Etcdctl("solo", "get --print-value-only /begun"), "yes")
	})
}

// objectIDs changes when a Node, or an object that the story made, is deleted or made again.
func objectIDs(c *drive.Cluster) string {
	c.Helper()
	listed := c.Kubectl("get", "nodes,deployments,services,configmaps,secrets", "-o",
		`jsonpath={range .items[*]}{.kind}/{.metadata.name}={.metadata.uid} {end}`)
	return strings.ReplaceAll(listed, " ", "\n")
}

func passesOf(c *drive.Cluster) []state.Pass {
	c.Helper()
	return drive.Decode[[]state.Pass](c.Start("state", "history", "-o", "json").Exits(0))
}

func statusOf(c *drive.Cluster) reconcile.Status {
	c.Helper()
	return drive.Decode[reconcile.Status](c.Start("status", "-o", "json").Exits(0))
}

// keepLookingUp has a pod ask for a name five times a second. Its result ends that, and gives how often it failed.
func keepLookingUp(c *drive.Cluster, app string) func() string {
	c.Helper()
	inPod := func(script string) string { return c.Kubectl("exec", "deploy/"+app, "--", "sh", "-c", script) }
	inPod(`touch /tmp/ask; while [ -e /tmp/ask ]; do
		nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null && echo answered || echo failed; sleep 0.2
	done >/tmp/answers 2>/dev/null </dev/null &`)
	return func() string {
		return inPod("rm /tmp/ask; grep -q answered /tmp/answers && grep failed /tmp/answers | wc -l")
	}
}
