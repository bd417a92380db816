//go:build lab

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// TestUpgradeAndRotation is the short form of TestLongUpgrades and TestLongCertificates. The worker is a host of
// its own, so that its kubelet is a version behind the API server for a while, and learns of new CAs over the network.
func TestUpgradeAndRotation(t *testing.T) {
	c := drive.New(t, "cp", "w")
	c.Kubernetes, c.Etcd = lab.OldKubernetesVersion, lab.OldEtcdVersion
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, "w")
	c.Apply("create the cluster")
	c.Whole()
	c.Create(web("client", 1, ""))
	createSecret(c)
	available(c, "client", 1)
	survived := func(t *testing.T) {
		t.Helper()
		c.Whole()
		equal(t, "the Secret", secret(c), "swordfish")
		reaches(c, "client", "client")
		podReachesAPI(c)
	}

	chapter(t, c, "Kubernetes and etcd go up a minor version", func(t *testing.T) {
		kubeletsAre(t, c, lab.OldKubernetesVersion)
		contains(t, c.Etcdctl("cp", "endpoint status"), lab.OldEtcdVersion)
		c.Kubernetes, c.Etcd = lab.KubernetesVersion, lab.EtcdVersion
		inOrder(t, c.Apply("upgrade"),
			"snapshot", "upgrade etcd cp", "upgrade controlplane cp", "drain w", "upgrade w", "release w")
		survived(t)
		kubeletsAre(t, c, lab.KubernetesVersion)
		contains(t, c.Etcdctl("cp", "endpoint status"), lab.EtcdVersion)
		contains(t, c.Kubectl("get", "--raw", "/version"), lab.KubernetesVersion)
	})

	chapter(t, c, "the CAs and the other keys are replaced", func(t *testing.T) {
		// Only the pods that hold a token need to be replaced.
		c.Create(web("bystander", 1, "automountServiceAccountToken: false"))
		available(c, "bystander", 1)
		kubeconfig, token := c.Kubeconfig(), c.Kubectl("create", "token", "default")
		key, running := keyOfSecret(c, "cp"), pods(c, "app=bystander")
		equal(t, "the answer to a token", answerToToken(c, "w", token), "200")
		c.Start("certs", "rotate", "--ca", "--service-account-key", "--encryption-key", "--yes").Exits(0)
		survived(t)
		rejected(c, kubeconfig)
		equal(t, "the answer to an old token", answerToToken(c, "w", token), "401")
		equal(t, "the Secret has its old key", keyOfSecret(c, "cp") == key, false)
		equal(t, "the pod without a token", pods(c, "app=bystander"), running)
	})
}

func kubeletsAre(t *testing.T, c *drive.Cluster, version string) {
	t.Helper()
	versions := strings.Fields(c.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"))
	equal(t, "the kubelets' versions", strings.Join(slices.Compact(versions), " "), "v"+version)
}

// keyOfSecret names the key with which etcd's copy of the Secret "word" is encrypted.
func keyOfSecret(c *drive.Cluster, member string) string {
	c.Helper()
	return c.Etcdctl(member, "get --print-value-only /registry/secrets/default/word | head -n 1 | cut -d : -f 5")
}

// answerToToken is the HTTP status that the API gives a service account's token, through a Node's proxy.
func answerToToken(c *drive.Cluster, node, token string) string {
	c.Helper()
	return c.On(node,
		"curl -sk -o /dev/null -w '%{http_code}' -H 'Authorization: Bearer "+token+"' https://127.0.0.1:6445/api")
}

// rejected shows an old kubeconfig's certificate to the API, under the present trust.
func rejected(c *drive.Cluster, kubeconfig string) {
	c.Helper()
	old, err := clientcmd.Load([]byte(kubeconfig))
	c.Must(err)
	present, err := clientcmd.Load([]byte(c.Kubeconfig()))
	c.Must(err)
	old.Clusters = present.Clusters
	path := c.TempDir() + "/old.conf"
	c.Must(clientcmd.WriteToFile(*old, path))
	if _, err := c.TryKubectl("", "--kubeconfig", path, "get",
		"nodes"); err == nil || !strings.Contains(err.Error(), "You must be logged in") {
		c.Fatalf("the old kubeconfig is not rejected: %v", err)
	}
}

// podReachesAPI calls the API's Service from the network of the Deployment "client" on w, with the token and CA that
// its pod sees. The pod's image has no client that checks certificates, so the host's curl stands in.
func podReachesAPI(c *drive.Cluster) {
	c.Helper()
	c.Eventually("a pod reaches the API", func() error {
		answer, err := c.Machines["w"].Run(c.Context(),
			`pod=$(pgrep -n -f '^httpd'); account=/proc/$pod/root/var/run/secrets/kubernetes.io/serviceaccount
			nsenter -n -t $pod curl -sS --cacert $account/ca.crt \
				-H "Authorization: Bearer $(cat $account/token)" https://10.96.0.1/api`)
		return errors.Join(err, has(answer, "APIVersions"))
	})
}
