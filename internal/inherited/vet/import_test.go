package vet_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/inheritedtest"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/spec"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestAnImportIsValidAndPassesUnedited(t *testing.T) {
	careful := guarded(t).Inspect()
	editNode(careful, "w-1", func(node *inherited.Node) {
		node.Meta.Labels["tier"], node.Meta.Labels["on-call"] = "web", "no"
		node.Meta.Labels["feature.node.kubernetes.io/cpu-model.id"] = "85"
		node.Meta.Taints = []spec.Taint{
			{Key: "tier", Value: "web", Effect: spec.NoExecute},
			{Key: "node.kubernetes.io/unschedulable", Effect: spec.NoSchedule},
		}
	})
	editNode(careful, "cp-3", func(node *inherited.Node) { node.Meta.Taints = nil })
	for name, seen := range map[string]*inherited.Inspection{
		"kubeadm": inheritedtest.Open(t, "kubeadm").Inspect(), "kubespray": inheritedtest.Open(t,
			"kubespray").Inspect(),
		"guarded": careful,
	} {
		t.Run(name, func(t *testing.T) {
			text, secrets := imported(t, seen)
			findings := vet.Check(seen, parsed(t, text, secrets), time.Now())
			expect.Same(t, "", lines(findings.Refusals()))
			described, _ := vet.Describe(seen, time.Now())
			got := text + "---\n" + lines(findings)
			for _, secret := range described.Secrets {
				got += fmt.Sprintln(secret)
			}
			golden := filepath.Join("testdata", name+".txt")
			if *update {
				expect.OK(t, os.WriteFile(golden, []byte(got), 0o644))
			}
			expect.Same(t, string(expect.Must(os.ReadFile(golden))), got)
			expect.OK(t, expect.Must(seen.Keys("id", time.Now())).Check())
		})
	}
}

func TestNoWayToPrintAnInspectionShowsASecret(t *testing.T) {
	seen := guarded(t).Inspect()
	described, findings := vet.Describe(seen, time.Now())
	text, _ := imported(t, seen)
	for _, value := range []any{seen, seen.API, described, findings} {
		text += fmt.Sprintf("%v %+[1]v %#[1]v", value) + string(expect.Must(json.Marshal(value)))
	}
	for _, secret := range []string{password, "PRIVATE KEY", "104 117 110 116", "0x68, 0x75, 0x6e, 0x74"} {
		if strings.Contains(text, secret) {
			t.Errorf("%q is shown", secret)
		}
	}
}

// A secret file that names one which has moved must name it at its new place.
func TestTheCommandForASecretGivesWhatTheFileNeeds(t *testing.T) {
	r := guarded(t)
	seen := r.Inspect()
	text, secrets := imported(t, seen)
	described, _ := vet.Describe(seen, time.Now())
	bin := t.TempDir()
	for name, script := range map[string]string{"ssh": `shift; exec sh -c "$1"`, "sudo": `printf %s "$CONTENT"`} {
		expect.OK(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	const variable = "KEELSON_SECRET_WEBHOOK_CONF"
	delete(secrets, variable)
	for _, secret := range described.Secrets {
		if secret.Variable == variable {
			command := exec.CommandContext(t.Context(), "sh", "-c", fmt.Sprintf(`%v; printf %%s "$%s"`, secret,
				variable))
			command.Env = []string{"PATH=" + bin + ":/usr/bin:/bin",
				"CONTENT=" + r.Parts["cp-1/etc/kubernetes/pki/webhook.conf"]}
			secrets[variable] = string(expect.Must(command.Output()))
		}
	}
	expect.Same(t, "", lines(vet.Check(seen, parsed(t, text, secrets), time.Now()).Refusals()))
}

func dualStack(pods string) func(*recording) {
	return func(r *recording) {
		r.Replace("cp-1:kube-controller-manager", "10.244.0.0/16", "10.244.0.0/16,"+pods)
		r.Replace(apiServer, "10.96.0.0/12", "10.96.0.0/12,fd02::/112")
	}
}

func TestWhatRunsIsCarried(t *testing.T) {
	for name, c := range map[string]struct {
		edit        func(*recording)
		has, hasNot string
	}{
		"a file edited since the kubelet started": {func(r *recording) {
			r.Replace("w-1"+kubeletConfig, "imageGCHighThresholdPercent: 100", "imageGCHighThresholdPercent: 91")
		}, "imageGCHighThresholdPercent: 100", "91"},
		"a kubelet that gives no answer": {func(r *recording) {
			r.Replace("w-1"+kubeletConfig, "imageGCHighThresholdPercent: 100", "imageGCHighThresholdPercent: 91")
			delete(r.Parts, "api/configz/w-1")
		}, "imageGCHighThresholdPercent: 91", "clusterDNS"},
		"the driver that the runtime chose": {func(r *recording) {
			r.Replace("w-1", "cgroups systemd", "cgroups cgroupfs")
		}, "cgroupDriver: cgroupfs", "cgroupDriver: systemd"},
		"a node-local cache": {func(r *recording) {
			r.Add("w-1:kubelet", "--cluster-dns=169.254.20.10")
		}, "clusterDNS: [169.254.20.10]", "cluster-dns"},
		"thresholds as a flag": {func(r *recording) {
			r.Add("w-1:kubelet", "--eviction-hard=nodefs.available<3%")
		}, "memory.available: 0%", "eviction-hard"},
		"nothing enforced": {func(r *recording) {
			r.Add("w-1:kubelet", "--enforce-node-allocatable=", "--cloud-provider=",
				"--feature-gates=AToken=true,B=true")
		}, `enforce-node-allocatable: ""`, "cloud-provider"},
		"no privileged pods": {func(r *recording) {
			r.Replace(apiServer, "--allow-privileged=true\n", "")
		}, `allow-privileged: "false"`, "profiling"},
		"no kube-proxy": {func(r *recording) { delete(r.Parts, "api/kube-proxy") }, "kubeProxy: false", "conntrack"},
		"no pod CIDR": {func(r *recording) {
			r.Replace("cp-1:kube-controller-manager", "--allocate-node-cidrs=true\n", "")
			r.Replace("cp-1:kube-controller-manager", "--cluster-cidr=10.244.0.0/16\n", "")
			r.Replace("api/kube-proxy", "10.244.0.0/16", `""`)
		}, "allocateNodeCIDRs: false", "podCIDR"},
		"both families":              {dualStack("fd01::/56"), "podCIDR: [10.244.0.0/16, 'fd01::/56']", "mask-size"},
		"the old mask for IPv6":      {dualStack("fd01::/60"), `node-cidr-mask-size-ipv6: "64"`, "cluster-cidr"},
		"DNS with one family of two": {dualStack("fd01::/56"), "clusterDNS: [10.96.0.10]", "fd02::a"},
		"a Corefile of its own": {func(r *recording) {
			r.Add("api/dns", "obstacles: [the Corefile has rewrite]")
		}, "dns: none", "coredns"},
		"the system's CAs": {func(r *recording) {
			r.Add(apiServer, "--oidc-ca-file=/etc/ssl/certs/ca-certificates.crt")
		}, "oidc-ca-file: /etc/ssl/certs/ca-certificates.crt", "files"},
		"data on another disk": {func(r *recording) {
			r.Replace("cp-1/etc/kubernetes/manifests/etcd.yaml", "path: /var/lib/etcd", "path: /data/etcd")
		}, "etcd: /data/etcd", "data-dir"},
		"a policy with Windows line ends": {func(r *recording) {
			r.Add(apiServer, "--audit-policy-file=/etc/kubernetes/policy.yaml")
			r.Add("cp-1/etc/kubernetes/policy.yaml", strings.ReplaceAll(auditPolicy, "\n", "\r\n"))
		}, "content: |\n", "\\r"},
	} {
		t.Run(name, func(t *testing.T) {
			r := inheritedtest.Open(t, "kubeadm")
			c.edit(r)
			seen := r.Inspect()
			text, secrets := imported(t, seen)
			if !strings.Contains(text, c.has) || strings.Contains(text, c.hasNot) {
				t.Errorf("want %q and not %q in:\n%s", c.has, c.hasNot, text)
			}
			expect.Same(t, "", lines(vet.Check(seen, parsed(t, text, secrets), time.Now()).Refusals()))
		})
	}
}
