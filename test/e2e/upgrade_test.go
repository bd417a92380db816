//go:build lab && long

package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestLongUpgrades(t *testing.T) {
	planes, all := []string{"cp-1", "cp-2", "cp-3"}, []string{"cp-1", "cp-2", "cp-3", "w-1", "w-2"}
	c := drive.New(t, all...)
	c.Kubernetes, c.Etcd = lab.OldKubernetesVersion, lab.OldEtcdVersion
	c.Put(drive.Plane, planes...)
	c.Put(drive.Worker, "w-1", "w-2")
	c.Apply("create the cluster")
	c.Whole()
	c.Create(web("guarded", 2, "") + "---\n" + budget("guarded"))
	available(c, "guarded", 2)

	chapter(t, c, "a skipped minor version is refused", func(t *testing.T) {
		c.Kubernetes, c.Etcd = "1.35.0", lab.EtcdVersion
		c.Commit("skip a version")
		c.Etcd = lab.OldEtcdVersion
		refusedBy(t, c.Once(3), "version-skew")
	})

	chapter(t, c, "a release that does not start stops the rollout", func(t *testing.T) {
		others := invocations(c, services, all[1:]...)
		c.Kubernetes = "1.33.99"
		c.Commit("upgrade to a broken release")
		artifacts, _ := artifactsWithRelease(c, "#!/bin/sh\necho this release is broken; exit 1\n")
		contains(t, row(t, c.Once(4, "--artifacts", artifacts), "cp-1").Cause, "this release is broken")
		equal(t, "what runs on the other hosts", invocations(c, services, all[1:]...), others)
		c.Kubernetes = lab.OldKubernetesVersion
		c.Apply("revert")
		c.Whole()
	})

	chapter(t, c, "etcd", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.Etcd = lab.EtcdVersion
		inOrder(t, c.Apply("upgrade etcd"), "stage cp-3", "snapshot", "upgrade etcd cp-1", "upgrade etcd cp-2",
			"upgrade etcd cp-3")
		writer.Check()
		c.Whole()
		equal(t, "the members at the new version",
			strings.Count(c.Etcdctl("cp-1", "endpoint status --cluster"), lab.EtcdVersion), 3)
	})

	chapter(t, c, "Kubernetes", func(t *testing.T) {
		writer, fewest := c.KeepWriting(planes...), watchBudget(c, "guarded")
		c.Kubernetes = lab.KubernetesVersion
		c.More = `hooks: [{name: before, when: pre-upgrade, run: "echo pre >>/run/hooks"}, {name: after, when: ` +
			`post-upgrade, run: "echo post >>/run/hooks"}]`
		inOrder(t, c.Apply("upgrade Kubernetes"), "stage w-2", "snapshot", "upgrade controlplane cp-1",
			"upgrade controlplane cp-2", "upgrade controlplane cp-3",
			"release cp-3", "drain w-1", "upgrade w-1", "release w-1", "drain w-2", "upgrade w-2", "release w-2")
		if got := fewest(); got < 1 {
			t.Fatalf("the budget was broken: %d pods were ready", got)
		}
		writer.Check()
		c.Whole()
		kubeletsAre(t, c, lab.KubernetesVersion)
		contains(t, c.Kubectl("get", "--raw", "/version"), `"minor": "34"`)
		equal(t, "the hooks", c.On("cp-1", "xargs </run/hooks"), "pre post")

		c.Kubernetes = lab.OldKubernetesVersion
		c.Commit("go back")
		refusedBy(t, c.Once(3), "version-skew")
		c.Kubernetes, c.More = lab.KubernetesVersion, ""
	})

	const audit = `audit-policy-file: /etc/kubernetes/audit.yaml, audit-log-path: /run/audit.log`
	const files = `files: [{path: /etc/kubernetes/audit.yaml, source: audit.yaml}]`
	chapter(t, c, "a component change restarts that component alone", func(t *testing.T) {
		const rest = "etcd kube-controller-manager kube-scheduler kubelet kube-proxy containerd"
		running := invocations(c, rest, all...)
		c.Write("audit.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, resources: "+
			"[{resources: [nodes]}]}]\n")
		c.Components = "kube-apiserver: {extraArgs: {" + audit + "}, " + files + "}"
		inOrder(t, c.Apply("audit"), "configure controlplane cp-1", "configure controlplane cp-2",
			"configure controlplane cp-3")
		contains(t, c.On("cp-3", "head -n 1 /run/audit.log"), "audit.k8s.io/v1")
		equal(t, "what else runs", invocations(c, rest, all...), running)
	})

	chapter(t, c, "a bad flag is rolled back on the first host", func(t *testing.T) {
		running, good := invocations(c, "kube-apiserver", "cp-2", "cp-3"), c.Components
		c.Components = "kube-apiserver: {extraArgs: {no-such-flag: x, " + audit + "}, " + files + "}"
		c.Commit("misspell a flag")
		contains(t, row(t, c.Once(4), "cp-1").Cause, "unknown flag: --no-such-flag", "put back")
		equal(t, "the first API server", c.On("cp-1", "curl -sk https://127.0.0.1:6443/readyz"), "ok")
		equal(t, "the others", invocations(c, "kube-apiserver", "cp-2", "cp-3"), running)
		c.Components = good
		c.Apply("revert")
		c.Whole()
	})

	chapter(t, c, "a new CPU policy drains the Node", func(t *testing.T) {
		c.Hosts["w-1"] = drive.Entry{
			Roles: drive.Worker,
			More:  `components: {kubelet: {config: {cpuManagerPolicy: static, reservedSystemCPUs: "0"}}}`,
		}
		inOrder(t, c.Apply("pin CPUs"), "drain w-1", "configure w-1", "release w-1")
		contains(t, c.On("w-1", "cat /var/lib/kubelet/cpu_manager_state"), `"static"`)
		c.Whole()
	})

	chapter(t, c, "reboot", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.On("cp-2", "touch /run/old-boot")
		pass := drive.Decode[state.Pass](c.Start("reboot", "w-2", "cp-2", "-o", "json").Exits(0))
		inOrder(t, pass, "drain cp-2", "reboot cp-2", "release cp-2", "drain w-2", "reboot w-2", "release w-2")
		equal(t, "a trace of the old boot", c.On("cp-2", "ls /run/old-boot 2>/dev/null || true"), "")
		writer.Check()
		c.Whole()
	})

	chapter(t, c, "reimage", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.More = reimageHook(c) + "\nimage: first"
		c.Apply("name the image that the hosts have")
		c.Hosts["cp-1"] = drive.Entry{Roles: drive.Plane, More: "image: second"}
		c.Hosts["w-2"] = drive.Entry{Roles: drive.Worker, More: "image: second"}
		c.On("w-2", "touch /old-disk")
		inOrder(t, c.ApplyApproved("reimage two hosts", "mass-reimage"), "drain cp-1", "remove etcd cp-1",
			"reimage cp-1", "add etcd cp-1", "release cp-1",
			"drain w-2", "reimage w-2", "add worker w-2", "release w-2")
		equal(t, "a trace of the old disk", c.On("w-2", "ls /old-disk 2>/dev/null || true"), "")
		writer.Check()
		c.Whole()
		available(c, "guarded", 2)
	})
}

// watchBudget samples an app's pods. Its result ends that, and gives the fewest that were ready and not leaving.
func watchBudget(c *drive.Cluster, app string) func() int {
	var samples []int
	var watching sync.WaitGroup
	stop, ctx := make(chan struct{}), c.Context()
	watching.Go(func() {
		for {
			pods, err := c.TryKubectl("", "get", "pods", "-l", "app="+app, "-o",
				`jsonpath={range `+
					`.items[*]}[{.status.conditions[?(@.type=="Ready")].status}{.metadata.deletionTimestamp}]{end}`)
			if err == nil {
				samples = append(samples, strings.Count(pods, "[True]"))
			}
			select {
			case <-stop:
				return
			case <-ctx.Done():
				return
			case <-time.After(300 * time.Millisecond):
			}
		}
	})
	return func() int {
		close(stop)
		watching.Wait()
		return slices.Min(samples)
	}
}
