//go:build lab && long

package e2e

import (
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const pauseTypo = "images: {pause: 'registry.invalid/puase:3.10'}"

func TestLongProofThatPodsWork(t *testing.T) {
	c := drive.New(t, "cp", "w-1", "w-2", "w-3")
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, "w-1", "w-2")
	leavesNothing := func(names ...string) {
		for _, name := range names {
			c.Eventually("the proof has left nothing on "+name, func() error {
				return has("<"+c.On(name, `ls -A /run/keelson-pods; ls -d /run/keelson-proof.* 2>/dev/null || true
					pgrep -f '^haproxy .*/run/keelson-proof' || true
					ctr -n k8s.io containers ls -q 'labels."io.kubernetes.pod.name"~=keelson-proof'`)+">", "<>")
			})
		}
		equal(t, "pods in the API", c.Kubectl("get", "pods", "-A", "-l", "app.kubernetes.io/name=keelson-proof",
			"-o", "name"), "")
	}

	chapter(t, c, "a creation on which no pod starts is no success, and takes its fix", func(t *testing.T) {
		c.More = pauseTypo
		partial(c, "create the cluster", "no pod starts", "images.pause")
		c.More = ""
		stepOf(t, c.Apply("correct the pause image"), "prove")
		c.Whole()
		check(c, 0)
		leavesNothing("cp", "w-1", "w-2")
	})

	chapter(t, c, "a change that breaks pods is put back on its first host", func(t *testing.T) {
		running := invocations(c, "containerd", "w-1", "w-2")
		c.More = pauseTypo
		partial(c, "misspell the pause image", "pods worked before this change", "images.pause", "has put back")
		equal(t, "the workers' containerd", invocations(c, "containerd", "w-1", "w-2"), running)
		check(c, 0)
		killed := c.Start("reconcile", "--once")
		killed.Says("waiting for pods to work")
		equal(t, "the pass was killed", killed.Kill(), true)
		c.Start("reconcile", "--once").Exits(4, "has put back")
		equal(t, "the workers' containerd", invocations(c, "containerd", "w-1", "w-2"), running)
		c.More = ""
		c.Apply("revert")

		c.Hosts["w-1"] = drive.Entry{
			Roles: drive.Worker, More: "components: {kubelet: {config: {kubeReserved: {memory: 5000Gi}}}}",
		}
		partial(c, "reserve more memory than there is", "the kubelet has stopped", "Allocatable", "has put back")
		c.Put(drive.Worker, "w-1")

		c.Components = "kube-proxy: {config: {iptables: {syncPeriod: 20s}}}"
		c.Apply("make a harmless change")
		c.Whole()
	})

	chapter(t, c, "a network that drops pods' packets keeps the worker that is to be replaced", func(t *testing.T) {
		c.Must(c.Lab.DropPackets(t.Context(), "ip saddr 10.244.0.0/16"))
		// A pod that starts early must leave the only session to the join.
		c.On("w-3", "echo 'MaxSessions 1' >/etc/ssh/sshd_config.d/one.conf; systemctl restart ssh")
		c.Drop("w-2")
		c.Put(drive.Worker, "w-3")
		partial(c, "replace a worker", "its pods cannot reach those of", "encapsulation: vxlan", "source addresses")
		c.Must(c.NodesAre("cp", "w-1", "w-2", "w-3"))
		c.Must(c.Lab.PassPackets(t.Context()))
		c.Once(0)
		c.Whole()
	})

	chapter(t, c, "check finds large packets that are dropped, and a dead kubelet", func(t *testing.T) {
		c.Must(c.Lab.DropPackets(t.Context(), "ip saddr 10.244.0.0/16 ip length gt 1400"))
		_, failures := check(c, 1)
		contains(t, failures["w-1"], "packets of full size do not")
		c.Must(c.Lab.PassPackets(t.Context()))
		c.On("w-1", "systemctl stop kubelet")
		_, failures = check(c, 1)
		contains(t, failures["w-1"], "kubelet.service is not running")
		c.Once(0)
	})

	chapter(t, c, "check says where no pod could be tried", func(*testing.T) {
		c.Hosts["w-1"] = drive.Entry{Roles: drive.Worker, More: "components: {kubelet: {config: {maxPods: 1}}}"}
		c.Hosts["w-3"] = drive.Entry{Roles: drive.Worker, More: drive.NoProof}
		c.Apply("leave no way for a pod")
		c.Start("check").Exits(0, "pods are not shown to work", "no room", "staticPodPath is empty",
			"packets between Nodes were not tried")
		c.Put(drive.Worker, "w-1", "w-3")
		c.Apply("revert")
	})

	chapter(t, c, "an old CoreDNS that still answers does not hide a wrong image", func(*testing.T) {
		c.More = "images: {coredns: 'registry.invalid/cordns:1'}"
		partial(c, "misspell CoreDNS's image", "check images.coredns", "cordns")
		c.More = ""
		c.Apply("revert")
	})

	chapter(t, c, "without kube-proxy there are no Services", func(*testing.T) {
		c.Components, c.More = "", "network: {kubeProxy: false}"
		partial(c, "drop kube-proxy", "cannot reach the Service kubernetes", "network.kubeProxy")
		c.More = ""
		c.Apply("revert")
		check(c, 0)
		leavesNothing("cp", "w-1", "w-3")
	})
}

// ownPlugin sets up the network as plugins do: a DaemonSet on the host's network writes its configuration.
const ownPlugin = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: install
          image: ` + lab.BusyboxImage + `
          volumeMounts: [{name: cni, mountPath: /cni}]
          env:
            - name: NETWORK
              value: '{"cniVersion": "1.0.0", "name": "own", "plugins": [{"type": "bridge", "isDefaultGateway": true,
                "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}'
          command: [sh, -c, 'echo "$NETWORK" >/cni/.new; mv /cni/.new /cni/own.conflist; exec sleep 86400']
`

func TestLongProofWithAnotherPlugin(t *testing.T) {
	c := drive.New(t, "solo", "w-1")
	c.Put(drive.All, "solo")
	c.Write("network.yaml", strings.Replace(ownPlugin, "hostNetwork: true", "hostNetwork: true\n      "+on("solo"), 1))
	c.More = "network: {plugin: none}\naddons: [network.yaml]"
	c.Apply("create the cluster")
	c.Kubeconfig()
	c.Kubectl("-n", "kube-system", "rollout", "status", "deployment/coredns")
	check(c, 0)
	c.On("solo", "iptables -I INPUT -s 10.244.0.0/16 -p tcp --dport 6443 -j DROP")
	_, failures := check(c, 1)
	contains(t, failures["solo"], "cannot reach the Service kubernetes")
	c.Shows("", "get", "pods", "-A", "-l", "app.kubernetes.io/name=keelson-proof", "-o", "name")

	c.On("solo", "iptables -D INPUT 1")
	c.Put(drive.Worker, "w-1")
	partial(c, "add a worker that the plugin does not come to", "w-1: no pod starts", "network plugin's pod")
}
