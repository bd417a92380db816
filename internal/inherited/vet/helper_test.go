package vet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/inheritedtest"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/spec"
)

type recording = inheritedtest.Recording

const (
	apiServer     = "cp-1:kube-apiserver"
	kubeletConfig = "/var/lib/kubelet/config.yaml"
	auditPolicy   = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n  - level: Metadata  # all"
	password      = "hunter2hunter2"
)

// guarded is kubeadm's cluster with three servers and two workers, as a careful owner has set it up.
func guarded(t *testing.T) *recording {
	r := inheritedtest.Open(t, "kubeadm")
	r.Add(apiServer, "--audit-policy-file=/etc/kubernetes/audit/policy.yaml", "--audit-log-path=/var/log/audit/api.log",
		"--audit-webhook-config-file=/etc/kubernetes/pki/webhook.conf",
		"--admission-control-config-file=/etc/kubernetes/pki/admission/config.yaml",
		"--enable-admission-plugins=EventRateLimit,PodSecurity", "--oidc-issuer-url=https://id.example.com",
		"--oidc-client-id=kubernetes", "--oidc-ca-file=/etc/ssl/certs/corp.pem", "--etcd-prefix=/prod",
		"--service-account-issuer=https://issuer.example.com", "--api-audiences=api,vault",
		"--token-auth-file=/etc/kubernetes/tokens.csv",
		"HTTPS_PROXY=http://ops:"+password+"@proxy.example.com", "NO_PROXY=198.51.100.0/24",
		"SSL_CERT_FILE=/of/the/image")
	const manifest = "cp-1/etc/kubernetes/manifests/kube-apiserver.yaml"
	r.Replace(manifest, "    volumeMounts:\n", "    env: [{name: HTTPS_PROXY}, {name: NO_PROXY}]\n"+
		"    volumeMounts:\n    - {name: audit, mountPath: /var/log/audit}\n")
	r.Replace(manifest, "  volumes:\n", "  volumes:\n  - {name: audit, hostPath: {path: /var/log/kubernetes/audit}}\n")
	r.Add("cp-1/etc/kubernetes/audit/policy.yaml", auditPolicy)
	r.Add("cp-1/etc/kubernetes/pki/webhook.conf", "kind: Config",
		"clusters: [{cluster: {server: https://siem.example.com, certificate-authority: /etc/ssl/certs/corp.pem}}]",
		"users: [{user: {token: "+password+"}}]")
	r.Add("cp-1/etc/kubernetes/pki/admission/config.yaml", "kind: AdmissionConfiguration", "plugins:",
		"  - {name: EventRateLimit, path: events.yaml}",
		"  - {name: PodSecurity, path: /etc/kubernetes/pki/admission/pods.yaml}")
	r.Add("cp-1/etc/kubernetes/pki/admission/events.yaml", "kind: Configuration", "limits: [{type: Server, qps: 50}]")
	r.Add("cp-1/etc/kubernetes/pki/admission/pods.yaml", "kind: PodSecurityConfiguration",
		"defaults: {enforce: baseline}")
	r.Add("cp-1/etc/ssl/certs/corp.pem", "-----BEGIN CERTIFICATE-----", "AAAA", "-----END CERTIFICATE-----")
	r.Add("cp-1/etc/kubernetes/tokens.csv", password+",robot,1")
	r.Replace("cp-1/etc/kubernetes/pki/apiserver.crt", ">", " k8s.example.com old.example.com>")
	r.Add("api/cluster", "endpoint: k8s.example.com:8443")
	r.Replace("api/kube-proxy", `mode: ""`, "mode: ipvs")
	r.Copy("cp-1", "cp-2", "198.51.100.12")
	r.Copy("cp-1", "cp-3", "198.51.100.13")
	r.Copy("w-1", "w-2", "198.51.100.22")
	r.Add("w-2:kubelet", "--config-dir=/etc/kubelet.d", "--read-only-port=10255", "--provider-id=metal://w-2")
	r.Add("w-2/etc/kubelet.d/10-big.conf", "kind: KubeletConfiguration", "maxPods: 250")
	r.Replace("api/configz/w-2", "maxPods: 110", "maxPods: 250")
	r.Add("w-2/etc/kubernetes/manifests/cache.yaml", "spec: {containers: [{name: cache}]}")
	return r
}

// imported is the file that the import prints, with its variables set. No finding may refuse it.
func imported(t *testing.T, seen *inherited.Inspection) (text string, secrets map[string]string) {
	t.Helper()
	described, findings := vet.Describe(seen, time.Now())
	if refusals := findings.Refusals(); len(refusals) > 0 {
		t.Fatalf("refused:\n%s", lines(refusals))
	}
	return string(expect.Must(described.Spec.Text())), described.File().Secrets
}

func parsed(t *testing.T, text string, secrets map[string]string) vet.File {
	t.Helper()
	cluster, err := spec.Parse("cluster.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return vet.File{Spec: cluster, Secrets: secrets}
}

func lines(findings vet.Findings) string {
	var text strings.Builder
	for _, finding := range findings {
		fmt.Fprintln(&text, finding)
	}
	return text.String()
}

func says(t *testing.T, findings vet.Findings, words string) {
	t.Helper()
	text := lines(findings)
	if !strings.Contains(text, words) || strings.Contains(text, password) || strings.Contains(text, "PRIVATE KEY") {
		t.Errorf("want %q and no secret, got:\n%s", words, text)
	}
}

func editNode(seen *inherited.Inspection, name string, edit func(*inherited.Node)) {
	node := seen.API.Nodes[name]
	edit(&node)
	seen.API.Nodes[name] = node
}
