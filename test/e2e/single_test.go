//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

// TestSingleHost has every role on one host, and the settings that the other stories leave at their defaults.
func TestSingleHost(t *testing.T) {
	c := drive.New(t, "solo")
	c.Put(drive.All+", loadbalancer", "solo")
	c.Env = []string{"KEELSON_ARTIFACTS=" + artifactsWithPackage(c, "lab-tool")}
	note := filepath.Join(t.TempDir(), "note")
	c.Write("addons/network.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: network-plugin}}")
	c.More = `api: {endpoint: ` + c.Machines["solo"].Address.String() + `}
network: {plugin: none, dns: none, kubeProxy: false}
dataDirs: {etcd: /srv/etcd, kubelet: /srv/kubelet}
packages: {worker: [lab-tool]}
addons: [addons/network.yaml]
hooks: [{name: note, when: post-create, where: local, run: 'echo "$KEELSON_HOST $KEELSON_SSH_KEY" >` + note + `'}]`
	c.Commit("create the cluster")

	chapter(t, c, "staging claims nothing", func(t *testing.T) {
		c.Start("stage").Exits(0, "staged")
		equal(t, "the marker and the kubelet",
			c.On("solo", "ls /etc/keelson 2>/dev/null || true; ls /opt/keelson/bin/kubernetes/*/kubelet | wc -l"), "1")
		equal(t, "containerd's processes, and the archives that it has taken",
			c.On("solo", "pgrep -c containerd || true; ls /var/lib/keelson/preloaded | wc -l"), "0\n3")
		equal(t, "the package", c.On("solo", "cat /usr/share/lab-tool"), "installed")
	})

	chapter(t, c, "create", func(t *testing.T) {
		c.Start("reconcile", "--once").Exits(2, "--allow-local-hooks")
		c.Env = append(c.Env, "KEELSON_ALLOW_LOCAL_HOOKS=true")
		equal(t, "it uploaded again", has(c.Start("reconcile", "--once").Exits(0).Log(), "uploading") == nil, false)
		written, err := os.ReadFile(note)
		c.Must(err)
		equal(t, "what the local hook saw", string(written), "solo \n")
		contains(t, c.Kubeconfig(), ":8443")
		contains(t, c.Kubectl("get", "node", "solo", "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].message}`),
			"NetworkPluginNotReady")
		c.Kubectl("get", "configmap", "network-plugin")
		c.On("solo", "test -d /srv/etcd/member -a -d /srv/kubelet/pods -a ! -e /var/lib/etcd; "+
			"! systemctl is-active -q kube-proxy")
		c.Settled()
	})

	chapter(t, c, "a snapshot brings a Secret back", func(t *testing.T) {
		createSecret(c)
		c.Start("snapshot", "save", "good").Exits(0)
		c.Kubectl("delete", "secret", "word")
		c.Start("snapshot", "restore", "good", "--yes").Exits(0)
		equal(t, "the Secret", secret(c), "swordfish")
		c.Settled()
	})
}
