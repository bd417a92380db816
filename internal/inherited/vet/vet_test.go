package vet_test

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/vet"
)

func adding(part string, lines ...string) func(*recording) {
	return func(r *recording) { r.Add(part, lines...) }
}

func replacing(part, old, text string) func(*recording) {
	return func(r *recording) { r.Replace(part, old, text) }
}

func deleting(parts ...string) func(*recording) {
	return func(r *recording) {
		for _, part := range parts {
			delete(r.Parts, part)
		}
	}
}

func TestHostsThatCannotBeAdoptedAreRefused(t *testing.T) {
	const pki, encryption = "/etc/kubernetes/pki/", "--encryption-provider-config=/etc/kubernetes/enc.yaml"
	for words, edit := range map[string]func(*recording){
		"w-1: it belongs to a cluster of Keelson's":   adding("w-1", "marked"),
		"w-1: no kubelet and no etcd runs there":      deleting("w-1:kubelet"),
		"cp-2: a part of the control plane":           deleting("cp-2:kube-scheduler"),
		"kubelet runs as a unit snap.kubelet.service": replacing("w-1:kubelet", "unit kubelet", "unit snap.kubelet"),
		"etcd runs as a container":                    replacing("cp-2:etcd", "static-pod", "container"),
		"kube-proxy runs as a unit":                   adding("w-1:kube-proxy", "unit kube-proxy.service"),
		"cp-1: etcd has several processes or manifests": func(r *recording) {
			r.Parts["cp-1/etc/kubernetes/manifests/etcd.yaml.bak"] = r.Parts["cp-1/etc/kubernetes/manifests/etcd.yaml"]
		},
		"the pod of etcd has other containers": replacing("cp-1/etc/kubernetes/manifests/etcd.yaml",
			"  containers:\n", "  containers:\n  - {name: backup}\n"),
		"cloud provider": adding("w-1:kubelet", "--cloud-provider=external"),
		"the kubernetes-ca key cannot be taken over": deleting("cp-1"+pki+"ca.key", "cp-2"+pki+"ca.key",
			"cp-3"+pki+"ca.key"),
		"cp-2: its API server has other CAs": adding("cp-2"+pki+"ca.crt", "<certificate of other-kubernetes-ca>"),
		"cp-3: its API server has other keys for tokens": adding("cp-3"+pki+"sa.pub",
			"<certificate of other-service-account>"),
		"w-1: its kubelet does not trust the CA": replacing("w-1"+pki+"ca.crt", "of ", "of other-"),
		"other CAs for its peers":                adding("cp-1:etcd", "--peer-trusted-ca-file="+pki+"ca.crt"),
		"--root-ca-file gives pods": adding("cp-1:kube-controller-manager",
			"--root-ca-file="+pki+"etcd/ca.crt"),
		"enc.yaml is missing": adding(apiServer, encryption),
		"KMS": func(r *recording) {
			r.Add(apiServer, encryption)
			r.Add("cp-1/etc/kubernetes/enc.yaml", "apiVersion: apiserver.config.k8s.io/v1",
				"kind: EncryptionConfiguration",
				"resources: [{resources: [secrets], providers: [{kms: {apiVersion: v2, name: vault}}]}]")
		},
		"cp-2: its API server has another encryption configuration": func(r *recording) {
			r.Add("cp-2:kube-apiserver", encryption)
			r.Add("cp-2/etc/kubernetes/enc.yaml", "apiVersion: apiserver.config.k8s.io/v1",
				"kind: EncryptionConfiguration",
				"resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: a, secret: "+
					strings.Repeat("A", 43)+"=}]}}]}]")
		},
		"cp-2: its kube-scheduler is 1.33.4": replacing("cp-2/etc/kubernetes/manifests/kube-scheduler.yaml",
			"v1.34.3", "v1.33.4"),
		"needs 1.30 or later": replacing("cp-1/etc/kubernetes/manifests/kube-apiserver.yaml",
			"v1.34.3", "v1.29.9"),
		"peer URL https://198.51.100.12:2480": adding("cp-2:etcd",
			"--initial-advertise-peer-urls=https://198.51.100.12:2480"),
		"etcd's --wal-dir cannot be carried": adding("cp-2:etcd", "--wal-dir=/fast/wal"),
		"--peer-cert-allowed-cn cannot":      adding("cp-2:etcd", "--peer-cert-allowed-cn=etcd"),
		"cp-2: etcd's data is in /data":      adding("cp-2:etcd", "--data-dir=/data"),
		"in another etcd": adding(apiServer,
			"--etcd-servers-overrides=/events#https://127.0.0.1:2383"),
		"reaches etcd at https://127.0.0.1:4001": adding(apiServer, "--etcd-servers=https://127.0.0.1:4001"),
		"an etcd member at 198.51.100.99":        adding(apiServer, "--etcd-servers=https://198.51.100.99:2379"),
		"--secure-port cannot be carried":        adding(apiServer, "--secure-port=443"),
		"its API server is at 203.0.113.1":       adding(apiServer, "--advertise-address=203.0.113.1"),
		"--authorization-mode cannot be carried": replacing(apiServer, "--authorization-mode=Node,RBAC\n", ""),
		"--disable-admission-plugins cannot":     adding(apiServer, "--disable-admission-plugins=NodeRestriction"),
		"policy.yaml is missing":                 deleting("cp-3/etc/kubernetes/audit/policy.yaml"),
		"events.yaml is missing":                 deleting("cp-3" + pki + "admission/events.yaml"),
		"--oidc-issuer-url cannot be carried: it may hold a secret": adding(apiServer,
			"--oidc-issuer-url=https://ops:"+password+"@id.example.com"),
		"primary family is IPv4": adding(apiServer, "--service-cluster-ip-range=fd02::/112,10.96.0.0/12"),
		"its containerd listens at": adding("w-1:kubelet",
			"--container-runtime-endpoint=unix:///run/k3s/containerd.sock"),
		"is the Node web-9":                      adding("w-1:kubelet", "--hostname-override=WEB-9"),
		"cp-2: its etcd has --force-new-cluster": adding("cp-2:etcd", "--force-new-cluster"),
		"w-1: SELinux is enforcing":              adding("w-1/sys/fs/selinux/enforce", "1"),
		"has the CNI conf_dir /srv/cni":          adding("w-1/etc/containerd/config.toml", `conf_dir = "/srv/cni/"`),
		"one range for both": adding("cp-1:kube-controller-manager",
			"--cluster-cidr=10.200.0.0/16"),
		"w-1: the kubelet's data is in /data": adding("w-1:kubelet", "--root-dir=/data"),
	} {
		t.Run(words, func(t *testing.T) {
			r := guarded(t)
			edit(r)
			_, findings := vet.Describe(r.Inspect(), time.Now())
			says(t, findings.Refusals(), words)
		})
	}
}

func TestClustersThatCannotBeAdoptedAreRefused(t *testing.T) {
	type inspection = inherited.Inspection
	node := func(edit func(*inherited.Node)) func(*inspection) {
		return func(seen *inspection) { editNode(seen, "w-1", edit) }
	}
	workload := func(w inherited.Workload) func(*inspection) {
		return func(seen *inspection) { seen.API.Workloads = append(seen.API.Workloads, w) }
	}
	without := func(name string) func(*inspection) {
		return func(seen *inspection) {
			seen.Hosts = slices.DeleteFunc(seen.Hosts, func(h inherited.Host) bool { return h.Entry.Name == name })
		}
	}
	for words, edit := range map[string]func(*inspection){
		"w-2: it cannot be read: no route": func(s *inspection) {
			s.Hosts[4] = inherited.Host{Entry: s.Hosts[4].Entry, Problem: "no route"}
		},
		"the Node w-2 at 198.51.100.22, which the file lacks": without("w-2"),
		"web-2: the machine at 198.51.100.22 is the Node w-2": func(s *inspection) { s.Hosts[4].Entry.Name = "web-2" },
		"an etcd member at 198.51.100.99, which the file lacks": func(s *inspection) {
			s.Etcd.Members = append(s.Etcd.Members, facts.Member{ID: 9, PeerURL: "https://198.51.100.99:2380"})
		},
		"etcdctl member remove 9": func(s *inspection) {
			s.Etcd.Members = append(s.Etcd.Members, facts.Member{ID: 9, PeerURL: "https://198.51.100.21:2380"})
		},
		"no member of the cluster's":             func(s *inspection) { s.Etcd.Members = s.Etcd.Members[:2] },
		"the API cannot be read: timed out":      func(s *inspection) { s.API, s.APIProblem = nil, "timed out" },
		"etcd does not answer":                   func(s *inspection) { s.Etcd = facts.Etcd{} },
		"may lack quorum":                        func(s *inspection) { s.Etcd.Quorum = facts.Unknown[bool]("") },
		"NOSPACE":                                func(s *inspection) { s.Etcd.Alarms = []string{"NOSPACE"} },
		"auth disable":                           func(s *inspection) { s.EtcdAuth = true },
		"cp-2: its etcd member is a learner":     func(s *inspection) { s.Etcd.Members[1].Learner = true },
		"cp-2: its etcd member is not healthy":   func(s *inspection) { s.Etcd.Members[1].Healthy = false },
		"the etcd member cp-3 is 3.6.16":         func(s *inspection) { s.Etcd.Members[2].Version.Minor = 6 },
		"w-1: the cluster has no Node for it":    func(s *inspection) { delete(s.API.Nodes, "w-1") },
		"w-1: its Node is not Ready":             node(func(n *inherited.Node) { n.Ready = false }),
		"w-1: its kubelet is 1.33.3":             node(func(n *inherited.Node) { n.Version.Minor = 33 }),
		"w-1: it runs windows":                   node(func(n *inherited.Node) { n.OS = "windows" }),
		"w-1: its container runtime is cri-o://": node(func(n *inherited.Node) { n.Runtime = "cri-o://1.34.0" }),
		"w-1: its Node has no InternalIP":        node(func(n *inherited.Node) { n.Address = netip.Addr{} }),
		"Cluster API": node(func(n *inherited.Node) {
			n.Meta.Annotations = map[string]string{"cluster.x-k8s.io/machine": "m"}
		}),
		"replaces machines": workload(inherited.Workload{
			Images: []string{"quay.io/kubermatic/machine-controller:v1"},
		}),
		"Kubernetes datastore": workload(inherited.Workload{Name: "calico-node", Env: []string{"ETCD_ENDPOINTS"}}),
		"no pod that is ready": workload(inherited.Workload{Namespace: "kube-system", Name: "coredns", Down: true}),
		"runs kube-proxy": workload(inherited.Workload{
			Kind: "DaemonSet", Name: "proxy", Images: []string{"registry.k8s.io/kube-proxy:v1.34.3"},
		}),
	} {
		t.Run(words, func(t *testing.T) {
			seen := guarded(t).Inspect()
			edit(seen)
			_, findings := vet.Describe(seen, time.Now())
			says(t, findings.Refusals(), words)
		})
	}
}

func TestAFileThatSaysSomethingElseIsRefused(t *testing.T) {
	seen := guarded(t).Inspect()
	text, secrets := imported(t, seen)
	const more, flags = `(?m)^hosts:`, `(?m)^      api-audiences:`
	for _, c := range []struct{ pattern, text, refusal, warning string }{
		{`version: 1.34.3`, "version: 1.34.4", "kubernetes.version is 1.34.4 in the file, and 1.34.3", ""},
		{`version: 3.5.16`, "version: 3.5.36", "etcd.version", ""},
		{`10.244.0.0/16`, "10.245.0.0/16", "network.podCIDR", ""},
		{`10.96.0.0/12`, "10.96.0.0/16", "network.serviceCIDR", ""},
		{`plugin: none`, "plugin: routed", "set network.plugin to none", ""},
		{`plugin: none`, "plugin: none\n  nodeMaskSize: 25", "network.nodeMaskSize", ""},
		{`plugin: none`, "plugin: none\n  allocateNodeCIDRs: false", "network.allocateNodeCIDRs", ""},
		{`plugin: none`, "plugin: none\n  dnsDomain: corp.local", "network.dnsDomain", ""},
		{`plugin: none`, "plugin: none\n  dns: none\n  dnsAddress: 10.96.0.3", "kubelet's clusterDNS", ""},
		{`plugin: none`, "plugin: none\n  kubeProxy: false", "", "the DaemonSet kube-proxy stays"},
		{more, "dataDirs: {etcd: /data/etcd}\nhosts:", "cp-1, cp-2 and cp-3: etcd's data is in /var/lib/etcd", ""},
		{more, "profile: cis\nhosts:", "profile: cis", ""},
		{more, "containerd: {version: 2.3.9}\nhosts:", "remove containerd.version", ""},
		{`old.example.com`, "new.example.com", "would lose the names old.example.com", ""},
		{`  endpoint:`, "  virtualIP: 198.51.100.50\n  endpoint:", "", ""},
		{`\[worker\]`, "[etcd, worker]", "w-1 and w-2: the file gives it the role etcd", ""},
		{`\[etcd, controlplane\]`, "[etcd, controlplane, worker]", "", ""},
		{`198.51.100.21,`, "198.51.100.21, internalAddress: 203.0.113.9,", "its internalAddress", ""},
		{`address: 198.51.100.22`, "address: 198.51.100.22\n    taints: [{key: a, effect: NoExecute}]", "would evict",
			""},
		{`.*etcd-prefix.*\n`, "", "--etcd-prefix is /prod now, and the file would drop it", ""},
		{`.*service-account-issuer.*\n(\s+- .*\n)*`, "", "--service-account-issuer", ""},
		{`api,vault`, "api", "--api-audiences is api in the file, and api,vault in use", ""},
		{`.*oidc-client-id.*\n`, "", "--oidc-client-id", ""},
		{`.*audit-log-path.*\n`, "", "--audit-log-path", ""},
		{`plugins: EventRateLimit`, "plugins: NodeRestriction", "--enable-admission-plugins", ""},
		{`plugins: EventRateLimit`, `plugins: "NodeRestriction,EventRateLimit"`, "", ""},
		{flags, "      disable-admission-plugins: PodSecurity\n      api-audiences:", "is in the file, and not in use",
			""},
		{flags, "      event-ttl: 2h\n      api-audiences:", "", "--event-ttl is in the file"},
		{`level: Metadata`, "level: None", "--audit-policy-file would get other content", ""},
		{`  - level: Metadata  # all`, "- {level: Metadata}", "", ""},
		{`/etc/kubernetes/audit/policy.yaml`, "/etc/kubernetes/mine.yaml", "", ""},
		{`enforce: baseline`, "enforce: privileged", "--admission-control-config-file would get other content", ""},
		{`path: /etc/kubernetes/tokens.csv`, "path: /etc/kubernetes/x", "which the file does not bring", ""},
		{`KEELSON_SECRET_TOKENS_CSV`, "KEELSON_SECRET_OTHER", "--token-auth-file would get other content", ""},
		{`KEELSON_SECRET_HTTPS_PROXY`, "KEELSON_SECRET_OTHER", "", "$HTTPS_PROXY would get other content"},
		{`mode: ipvs`, "mode: nftables", "kube-proxy's mode is nftables", ""},
		{`.*staticPodPath.*\n`, "", "w-2: kubelet's staticPodPath", ""},
		{`maxPods: 250`, "maxPods: 200", "", "w-2: kubelet's maxPods is 200 in the file, and 250 in use"},
	} {
		t.Run(c.text, func(t *testing.T) {
			edited := regexp.MustCompile(c.pattern).ReplaceAllString(text, c.text)
			if edited == text {
				t.Fatalf("no %s in:\n%s", c.pattern, text)
			}
			findings := vet.Check(seen, parsed(t, edited, secrets), time.Now())
			if c.refusal == "" {
				expect.Same(t, "", lines(findings.Refusals()))
			}
			says(t, findings.Refusals(), c.refusal)
			says(t, findings.Warnings(), c.warning)
		})
	}
}

func TestAHostKeepsTheRolesThatItHas(t *testing.T) {
	seen := guarded(t).Inspect()
	text, secrets := imported(t, seen)
	editNode(seen, "cp-2", func(node *inherited.Node) { node.Meta.Taints = nil })
	file := parsed(t, strings.Replace(text, "[etcd, controlplane]", "[controlplane]", 1), secrets)
	findings := vet.Check(seen, file, time.Now()).Refusals()
	says(t, findings, "cp-1: it has the role etcd")
	says(t, findings, "cp-2: it has the role worker")
}

func TestWhatStaysBehindIsAWarning(t *testing.T) {
	r := guarded(t)
	r.Add("cp-1", "timer /etc/cron.d/renew")
	r.Add("cp-1/etc/kubernetes/manifests/kube-vip.yaml",
		"spec: {containers: [{name: kube-vip}], volumes: [{name: a, hostPath: {path: /etc/kubernetes/admin.conf}}]}")
	r.Replace("cp-1/etc/kubernetes/manifests/kube-apiserver.yaml", "spec:\n",
		"spec:\n  hostAliases: [{ip: 203.0.113.7, hostnames: [id.example.com]}]\n")
	seen := r.Inspect()
	seen.API.DNS.Keys.Replicas = 1
	seen.API.Endpoint = "198.51.100.11:6443"
	seen.API.Workloads = []inherited.Workload{
		{Images: []string{"ghcr.io/kubereboot/kured:1.17.0"}},
		{Images: []string{"quay.io/kubermatic/machine-controller:v1"}, Idle: true},
	}
	_, findings := vet.Describe(seen, time.Now())
	expect.Same(t, "", lines(findings.Refusals()))
	for _, words := range []string{
		"/etc/cron.d/renew", "kube-vip.yaml uses kubeadm's kubeconfig", "which is cp-1 itself", "drains and reboots",
		"CoreDNS has one pod",
		"hostAliases for id.example.com", "w-2: the static pod /etc/kubernetes/manifests/cache.yaml stays",
	} {
		says(t, findings.Warnings(), words)
	}
}

func TestAHostIsJudgedAgainWhenItsTurnComes(t *testing.T) {
	seen := guarded(t).Inspect()
	text, secrets := imported(t, seen)
	file, keys := parsed(t, text, secrets), expect.Must(seen.Keys("id", time.Now()))
	remaining := func(edit func(*recording)) vet.Findings {
		r := guarded(t)
		edit(r)
		hosts := r.Inspect().Hosts
		return vet.CheckRemaining(&inherited.Inspection{Hosts: hosts[2:]}, file, keys, time.Now()).Refusals()
	}
	expect.Same(t, "", lines(remaining(deleting())))
	for words, edit := range map[string]func(*recording){
		"cp-3: kube-apiserver's --oidc-groups-claim": adding("cp-3:kube-apiserver", "--oidc-groups-claim=teams"),
		"cp-3: its service-account keys are not those": adding("cp-3/etc/kubernetes/pki/sa.pub",
			"<certificate of other-service-account>"),
		"cp-3: its encryption keys are not those": func(r *recording) {
			r.Add("cp-3:kube-apiserver", "--encryption-provider-config=/etc/kubernetes/new.yaml")
			r.Add("cp-3/etc/kubernetes/new.yaml", "apiVersion: apiserver.config.k8s.io/v1",
				"kind: EncryptionConfiguration",
				"resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: new, secret: "+
					strings.Repeat("A", 43)+"=}]}}]}]")
		},
		"w-1: it no longer trusts": replacing("w-1/etc/kubernetes/pki/ca.crt", "of ", "of other-"),
		"is 1.34.4, and the file has 1.34.3": replacing("cp-3/etc/kubernetes/manifests/kube-apiserver.yaml",
			"v1.34.3", "v1.34.4"),
	} {
		says(t, remaining(edit), words)
	}
}
