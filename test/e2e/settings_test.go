//go:build lab && long

package e2e

import (
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

// TestLongSettings starts from a cluster of the old release, whose file has settings that are now refused.
func TestLongSettings(t *testing.T) {
	if errOldRelease != nil {
		t.Fatal(errOldRelease)
	}
	c := drive.New(t, "solo")
	c.Release = oldRelease
	c.Hosts["solo"] = drive.Entry{Roles: drive.All, More: "components: {kubelet: {config: {maxpods: 50}}}"}
	apiServer := func(flags string) {
		c.Components = "kube-apiserver: {files: [{path: /etc/kubernetes/access.yaml, source: access.yaml}], " +
			"extraArgs: {etcd-prefix: /own, enable-admission-plugins: DenyServiceExternalIPs, " + flags + "}}"
	}
	c.Write("access.yaml", `apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthorizationConfiguration
authorizers: [{type: Node, name: node}, {type: RBAC, name: rbac}]`)
	apiServer("")
	c.Apply("create the cluster")
	c.Kubeconfig()
	c.Release = ""

	chapter(t, c, "the old file is invalid, and the cluster is still repaired", func(t *testing.T) {
		c.On("solo", "systemctl stop kubelet")
		c.Start("reconcile", "--once").Exits(2, "maxPods")
		equal(t, "the kubelet", c.On("solo", "systemctl is-active kubelet"), "active")
	})

	const oldIssuer, newIssuer = "https://kubernetes.default.svc.cluster.local", "https://issuer.example.com"
	c.Kubectl("create", "serviceaccount", "robot")
	token := c.Kubectl("create", "token", "robot")

	chapter(t, c, "settings add to Keelson's, and displace what they exclude", func(t *testing.T) {
		c.Hosts["solo"] = drive.Entry{Roles: drive.All, More: "components: {kubelet: {config: {maxPods: 50}, " +
			"extraArgs: {eviction-hard: 'memory.available<30Mi'}}}"}
		apiServer("authorization-config: /etc/kubernetes/access.yaml, " +
			"service-account-issuer: ['" + newIssuer + "', '" + oldIssuer + "']")
		c.Apply("fix the file")
		contains(t, reviewToken(c, token), "system:serviceaccount:default:robot")
		contains(t, c.On("solo", "systemctl cat kube-apiserver"), "=NodeRestriction,DenyServiceExternalIPs")
		_, err := c.TryKubectl("", "label", "node", "solo", "node-restriction.kubernetes.io/a=b",
			"--as", "system:node:solo", "--as-group", "system:nodes")
		equal(t, "a Node may not label itself", err != nil && strings.Contains(err.Error(), "modify labels"), true)
		config := c.Kubectl("get", "--raw", "/api/v1/nodes/solo/proxy/configz")
		for _, want := range []string{`"maxPods":50`, `"memory.available":"30Mi"`, `"nodefs.available":"0%"`} {
			contains(t, config, want)
		}
		c.Settled()
	})

	chapter(t, c, "what would lose data or tokens is refused", func(t *testing.T) {
		c.Components = strings.Replace(c.Components, "/own", "/other", 1)
		c.Commit("move the data")
		refusedBy(t, c.Once(3), "immutable")
		apiServer("service-account-issuer: 'https://third.example.com'")
		c.Commit("replace the issuer")
		refusedBy(t, c.Once(3), "live-tokens")
	})

	chapter(t, c, "the old issuer goes with approval", func(t *testing.T) {
		fresh := c.Kubectl("create", "token", "robot")
		apiServer("service-account-issuer: '" + newIssuer + "'")
		c.ApplyApproved("drop the old issuer", "live-tokens")
		contains(t, reviewToken(c, fresh), "system:serviceaccount:default:robot")
		equal(t, "whose the old token is", reviewToken(c, token), "")
	})
}

// reviewToken gives the user whom the API server takes a token for, if any.
func reviewToken(c *drive.Cluster, token string) string {
	c.Helper()
	review := "{apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: " + token + "}}"
	user, err := c.TryKubectl("---\n"+review, "create", "-f", "-", "-o", "jsonpath={.status.user.username}")
	c.Must(err)
	return user
}
