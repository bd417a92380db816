//go:build lab && long

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/kubeadm"
	"keelson.dev/keelson/test/internal/lab"
)

// guardAPIServer gives kubeadm's API server an audit log and static tokens, with their files where its users put them.
const guardAPIServer = `cd /etc/kubernetes
printf 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [delete]}]\n' >pki/audit.yaml
echo 'hunter2hunter2,robot,1' >pki/tokens.csv
sed 's|^    - kube-apiserver$|&\n    - --audit-policy-file=/etc/kubernetes/pki/audit.yaml\n    - --audit-log-path=-\n` +
	`    - --token-auth-file=/etc/kubernetes/pki/tokens.csv|' manifests/kube-apiserver.yaml >guarded.yaml
mv guarded.yaml manifests/kube-apiserver.yaml`

func TestLongImport(t *testing.T) {
	c := drive.New(t, "cp-1", "w-1", "cp-2", "w-2", "e-2")
	importFrom := func(host string) *drive.Process {
		return c.Start("import", "kubeadm", "--user", "ops", c.Machines[host].Address.String())
	}
	imported := func(host string, texts ...string) {
		t.Helper()
		c.On(host, "touch /run/before")
		run := importFrom(host).Exits(0, texts...)
		t.Log(run.Output())
		file := filepath.Join(t.TempDir(), "cluster.yaml")
		c.Must(os.WriteFile(file, []byte(run.Output()), 0o644))
		c.Start("validate", file).Exits(0)
		for _, secret := range []string{"hunter2", "PRIVATE KEY", "secretbox"} {
			if strings.Contains(run.Output()+run.Log(), secret) {
				t.Errorf("the import of %s has printed %q", host, secret)
			}
		}
		equal(t, "what has changed on "+host, c.On(host, "find /etc /opt /usr/local -newer /run/before"), "")
	}
	importFrom("cp-1").Exits(3, "no kubelet and no etcd runs there")

	kubeadm.Create(c, kubeadm.Options{Planes: []string{"cp-1"}, Workers: []string{"w-1"}})
	c.Kubectl("label", "node", "w-1", "tier=web")
	c.Kubectl("taint", "node", "w-1", "tier=web:PreferNoSchedule")
	c.On("cp-1", guardAPIServer)
	// The kubelet has not read this, so it is not in use.
	c.On("w-1",
		"sed -i 's/^imageGCHighThresholdPercent:.*/imageGCHighThresholdPercent: 91/' /var/lib/kubelet/config.yaml")
	c.Eventually("the API server takes the token", func() error {
		name, _ := c.Machines["cp-1"].Run(c.Context(), "kubectl --kubeconfig /dev/null --cache-dir /run/kubectl "+
			"--server https://127.0.0.1:6443 --insecure-skip-tls-verify --token hunter2hunter2 auth whoami")
		return has(name, "robot")
	})
	c.Eventually("the controllers are back", func() error {
		run := importFrom("cp-1")
		run.Wait()
		return has(run.Log(), "Nothing was changed")
	})
	imported("cp-1", "version: "+lab.KubernetesVersion, "version: "+lab.EtcdVersion, "podCIDR: 10.244.0.0/16",
		"audit-policy-file: /etc/kubernetes/files/pki/audit.yaml", "verbs: [delete]", "tier: web", "PreferNoSchedule",
		"export KEELSON_SECRET_TOKENS_CSV=", "    config:\n      evictionHard:",
		"\n      imageGCHighThresholdPercent: 100",
		"maxPerCore: 0", "name: w-1")
	importFrom("w-1").Exits(3, "no host runs kube-apiserver")
	c.Each((*lab.Host).PowerOff, "w-1")
	equal(t, "the file without w-1", importFrom("cp-1").Exits(3, "w-1: it cannot be read").Output(), "")
	c.Each((*lab.Host).PowerOff, "cp-1")

	kubeadm.Create(c, kubeadm.Options{
		Planes: []string{"cp-2"}, Workers: []string{"w-2"}, Etcd: []string{"e-2"}, Kubespray: true,
	})
	imported("cp-2", "name: e-2", "roles: [etcd]", "dnsAddress: 10.233.0.3", "election-timeout", "e-2: it is no Node",
		"staticPodPath: /etc/kubernetes/manifests", "k8s-certs-renew.timer", "api.virtualIP")
}
