//go:build lab && long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func barePod(name, node string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s,
  terminationGracePeriodSeconds: 1, volumes: [{name: scratch, emptyDir: {}}],
  containers: [{name: main, image: %q, command: [sleep, "3600"]}]}}`, name, node, lab.BusyboxImage)
}

const topoLVMVolume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: lvm}, spec: {
  capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: topolvm.io, volumeHandle: a},
  claimRef: {namespace: default, name: data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [
    {key: topology.topolvm.io/node, operator: In, values: [w-2]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], volumeName: lvm, resources: {requests: {storage: 1Gi}}}}`

func TestLongEffects(t *testing.T) {
	c := drive.New(t, "cp", "w-1", "w-2")
	hosts := []string{"cp", "w-1", "w-2"}
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, "w-1", "w-2")
	c.Apply("create the cluster")
	c.Whole()
	c.Create(web("guarded", 2, "") + "---\n" + budget("guarded"))
	available(c, "guarded", 2)
	const tainted = "taints: [{key: gpu, effect: NoExecute}]"
	revert := func() {
		c.More = ""
		c.Put(drive.Worker, "w-1", "w-2")
		c.Apply("revert")
	}

	chapter(t, c, "a branch that is only checked out is not applied", func(t *testing.T) {
		c.Git("checkout", "-q", "-b", "try")
		c.Hosts["w-1"] = drive.Entry{Roles: drive.Worker, More: "labels: {tier: web}"}
		c.Commit("try something")
		refusedBy(t, c.Once(3), "branch")
		c.Start("plan").Exits(0, "set label tier=web")
		c.Git("checkout", "-q", "main")
		c.Put(drive.Worker, "w-1")
		c.Once(0)
	})

	chapter(t, c, "a taint on every Node waits for approval, and so does the login beside it", func(t *testing.T) {
		running := pods(c, "app=guarded")
		for _, name := range hosts[1:] {
			c.Hosts[name] = drive.Entry{Roles: drive.Worker, More: tainted + ", ssh: {user: guest}"}
		}
		c.Commit("taint every worker")
		c.On("w-1", "systemctl stop kube-proxy")
		c.Start("reconcile", "--once").Exits(3, "unplaceable-pods", "default/guarded-")
		equal(t, "what the accepted login has repaired", c.On("w-1", "systemctl is-active kube-proxy"), "active")
		equal(t, "the pods", pods(c, "app=guarded"), running)
		revert()
	})

	chapter(t, c, "a login that does not work is refused, and repairs go on", func(t *testing.T) {
		c.Hosts["w-1"] = drive.Entry{Roles: drive.Worker, More: "ssh: {user: rot}"}
		c.Commit("mistype a user")
		c.On("w-1", "systemctl stop kube-proxy")
		c.Start("plan").Exits(3, "(login)", "w-1")
		c.Start("reconcile", "--once").Exits(3, "login", "w-1")
		equal(t, "what the accepted login has repaired", c.On("w-1", "systemctl is-active kube-proxy"), "active")
		revert()
	})

	chapter(t, c, "a taint goes through the drain, which deletes a bare pod only with approval", func(t *testing.T) {
		c.Create(barePod("notebook", "w-1"))
		c.Hosts["w-1"] = drive.Entry{Roles: drive.Worker, More: tainted}
		c.Commit("taint one worker")
		c.Start("plan").Exits(3, "default/notebook on w-1", "the emptyDir data of default/notebook")
		c.Start("reconcile", "--once").Exits(3, "unmanaged-pods")
		c.Kubectl("get", "pod", "notebook")
		inOrder(t, c.ApplyApproved("the same", "unmanaged-pods"), "drain w-1", "label w-1", "release w-1")
		available(c, "guarded", 2)
		revert()
	})

	chapter(t, c, "a package that conflicts uninstalls nothing, and stops at its first host", func(t *testing.T) {
		artifacts := artifactsWithPackage(c, "rival", "Conflicts: containerd\n")
		c.More = "packages: {all: [rival]}"
		c.Commit("install a rival of containerd")
		pass := c.Once(4, "--artifacts", artifacts)
		equal(t, "the steps", len(pass.Steps), 1)
		contains(t, pass.Steps[0].Error, "without removing anything")
		contains(t, c.On("cp", "dpkg -s containerd"), "install ok installed")
		revert()
	})

	chapter(t, c, "a volume that only a leaving Node can reach is guarded", func(t *testing.T) {
		c.Kubectl("label", "node", "w-2", "topology.topolvm.io/node=w-2")
		c.Create(topoLVMVolume)
		c.Shows("Bound", "get", "pv", "lvm", "-o", "jsonpath={.status.phase}")
		c.Drop("w-2")
		c.Commit("remove its Node")
		refusedBy(t, c.Once(3), "local-volumes")
		revert()
	})

	chapter(t, c, "a kubelet with too little room for its pods is drained first", func(t *testing.T) {
		c.Create(web("crowd", 3, on("w-2")))
		available(c, "crowd", 3)
		c.Hosts["w-2"] = drive.Entry{Roles: drive.Worker, More: "components: {kubelet: {config: {maxPods: 2}}}"}
		inOrder(t, c.Apply("lower maxPods"), "drain w-2", "configure w-2", "release w-2")
		c.Shows("2", "get", "deployment", "crowd", "-o", "jsonpath={.status.availableReplicas}")
		c.Kubectl("scale", "deployment", "crowd", "--replicas=2")
		c.Put(drive.Worker, "w-2")
		c.Apply("raise it again")
		equal(t, "what the proof has evicted from the full Node",
			c.Kubectl("get", "events", "--field-selector", "reason=Preempting", "-o", "name"), "")
		c.Kubectl("delete", "deployment", "crowd")
	})

	chapter(t, c, "containerd restarts on drained hosts, and a revert ends that at a blocked drain",
		func(t *testing.T) {
			c.Create(web("pinned", 1, on("w-1")) + "---\n" + budget("pinned"))
			available(c, "pinned", 1)
			running := invocations(c, "containerd", "w-1", "w-2")
			loop := c.Start("reconcile")
			c.More = `registries: [{name: docker.io, mirrors: ["https://mirror.invalid"]}]`
			c.Commit("add a first mirror")
			loop.Says("w-1: drain: pod default/pinned")
			contains(t, loop.Log(), "cp: drain: done", "cp: configure: containerd", "cp: release: done")
			c.More = ""
			reverted := c.Commit("revert the mirror")
			c.Eventually("the revert is applied", func() error { return has(statusOf(c).Completed, reverted) })
			loop.Terminate().Exits(0)
			equal(t, "the workers' containerd", invocations(c, "containerd", "w-1", "w-2"), running)
			equal(t, "w-2 was drained", strings.Contains(loop.Log(), "w-2: drain"), false)
			c.Whole()
		})
}
