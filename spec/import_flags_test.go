package spec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// withFlags gives both formats' files with the same flags for a component.
func withFlags(component spec.ComponentName, flags string) map[*importCase]string {
	service := map[spec.ComponentName]string{
		spec.ComponentEtcd: "etcd", spec.ComponentAPIServer: "kube-api", spec.ComponentKubelet: "kubelet",
		spec.ComponentControllerManager: "kube-controller", spec.ComponentScheduler: "scheduler",
		spec.ComponentKubeProxy: "kubeproxy",
	}[component]
	return map[*importCase]string{
		&rke:  fmt.Sprintf("%sservices: {%s: {extra_args: {%s}}}", rkeBase, service, flags),
		&eggo: fmt.Sprintf("%sconfig-extra-args: [{name: %s, extra-args: {%s}}]", eggoBase, component, flags),
	}
}

// configAt gives the JSON under a dotted key.
func configAt(component spec.Component, key string) (value json.RawMessage) {
	section := component.Config
	for level := range strings.SplitSeq(key, ".") {
		value, section = section[level], nil
		_ = json.Unmarshal(value, &section)
	}
	return value
}

func TestAnImportMovesIgnoredFlagsIntoConfig(t *testing.T) {
	const proxy, scheduler = spec.ComponentKubeProxy, spec.ComponentScheduler
	for _, c := range []struct {
		component        spec.ComponentName
		flags, key, want string
	}{
		{proxy, "proxy-mode: ipvs", "mode", `"ipvs"`},
		{proxy, "--proxy_mode: ipvs", "mode", `"ipvs"`},
		{proxy, "ipvs-scheduler: lc, ipvs-strict-arp: true", "ipvs", `{"scheduler":"lc","strictARP":true}`},
		{proxy, "ipvs-exclude-cidrs: '10.1.0.0/16,10.2.0.0/16'", "ipvs.excludeCIDRs", `["10.1.0.0/16","10.2.0.0/16"]`},
		{proxy, "ipvs-tcp-timeout: 15m", "ipvs.tcpTimeout", `"15m"`},
		{proxy, "conntrack-max-per-core: 0", "conntrack.maxPerCore", "0"},
		{proxy, "conntrack-min: 1048576", "conntrack.min", "1048576"},
		{proxy, "conntrack-tcp-timeout-established: 0", "conntrack.tcpEstablishedTimeout", `"0"`},
		{proxy, "oom-score-adj: -998", "oomScoreAdj", "-998"},
		{proxy, "masquerade-all: ''", "iptables.masqueradeAll", "true"},
		{proxy, "masquerade-all: True, proxy-mode: nftables", "nftables.masqueradeAll", "true"},
		{proxy, "iptables-sync-period: 9s, proxy-mode: nftables", "nftables.syncPeriod", `"9s"`},
		{proxy, "iptables-localhost-nodeports: 0", "iptables.localhostNodePorts", "false"},
		{proxy, "nodeport-addresses: primary", "nodePortAddresses", `["primary"]`},
		{proxy, "feature-gates: 'A=true, B=false,A=false'", "featureGates", `{"A":false,"B":false}`},
		{proxy, "metrics-bind-address: 0.0.0.0", "metricsBindAddress", `"0.0.0.0:10249"`},
		{proxy, "metrics-bind-address: '::'", "metricsBindAddress", `"[::]:10249"`},
		{proxy, "metrics-bind-address: '0.0.0.0:9000'", "metricsBindAddress", `"0.0.0.0:9000"`},
		{proxy, "metrics-port: 9000", "metricsBindAddress", `"127.0.0.1:9000"`},
		{proxy, "healthz-bind-address: 0.0.0.0, healthz-port: 9001", "healthzBindAddress", `"0.0.0.0:9001"`},
		{scheduler, "kube-api-qps: 12.5, kube-api-burst: 30", "clientConnection", `{"burst":30,"qps":12.5}`},
		{scheduler, "profiling: false", "enableProfiling", "false"},
	} {
		for format, text := range withFlags(c.component, c.flags) {
			t.Run(format.name+"/"+c.flags, func(t *testing.T) {
				component := format.cluster(t, text).Components[c.component]
				expect.Same(t, c.want, string(configAt(component, c.key)))
				expect.Same(t, 0, len(component.ExtraArgs))
			})
		}
	}
}

func TestAnImportNamesAValueThatConfigCannotHold(t *testing.T) {
	for _, flags := range []string{
		"conntrack-min: many", "masquerade-all: perhaps", "kube-api-qps: NaN", "ipvs-sync-period: 5", "metrics-port: 0",
		"feature-gates: A", "proxy-mode: userspace",
	} {
		text := withFlags(spec.ComponentKubeProxy, flags)[&eggo]
		name, _, _ := strings.Cut(flags, ":")
		if printed := eggo.printed(text); !strings.Contains(printed, name+": not carried") {
			t.Errorf("%s has no note:\n%s", flags, printed)
		}
		expect.Same(t, 0, len(eggo.cluster(t, text).Components[spec.ComponentKubeProxy].Config))
	}
}

func TestAnImportCarriesWhatOnlyLooksLikeAFile(t *testing.T) {
	for component, flags := range map[spec.ComponentName][]string{
		spec.ComponentAPIServer: {
			"runtime-config: api/all=true", "runtime-config: batch/v2alpha1=true,settings.k8s.io/v1alpha1",
			"oidc-username-prefix: /", "etcd-prefix: /other", "audit-log-path: /var/log/audit/kube.log",
			"audit-log-path: -", "cors-allowed-origins: //example.com$", "authentication-token-webhook-version: v1",
			"authorization-mode: Node,RBAC,Webhook",
		},
		spec.ComponentControllerManager: {
			"flex-volume-plugin-dir: /usr/libexec/volumes", "concurrent-serviceaccount-token-syncs: 10",
		},
		spec.ComponentKubelet: {
			"kubelet-cgroups: /system.slice", "cgroup-root: /pods", "volume-plugin-dir: /usr/libexec/volumes",
			"resolv-conf: /run/systemd/resolve/resolv.conf", "pod-manifest-path: /etc/kubernetes/manifests",
			"image-credential-provider-bin-dir: /opt/providers",
		},
		spec.ComponentEtcd: {"log-outputs: /var/log/etcd.log"},
	} {
		for _, flag := range flags {
			name, value, _ := strings.Cut(flag, ": ")
			for format, text := range withFlags(component, name+": '"+value+"'") {
				t.Run(format.name+"/"+flag, func(t *testing.T) {
					expect.Same(t, spec.ArgValues{value}, format.cluster(t, text).Components[component].ExtraArgs[name])
				})
			}
		}
	}
}

func TestAnImportAsksForTheFilesThatFlagsName(t *testing.T) {
	text := withFlags(spec.ComponentAPIServer, "oidc-ca-file: /etc/ssl/certs/all.crt, token-auth-file: /srv/t.csv, "+
		"tls-sni-cert-key: '/a/b.crt,/a/b.key:k8s.example.com'")[&eggo]
	server := eggo.cluster(t, text).Components[spec.ComponentAPIServer]
	const dir = "/etc/kubernetes/files/"
	expect.Same(t, map[string]spec.ArgValues{
		"oidc-ca-file":     {dir + "oidc-ca-file.crt"},
		"token-auth-file":  {dir + "token-auth-file.csv"},
		"tls-sni-cert-key": {dir + "tls-sni-cert-1.crt," + dir + "tls-sni-key-1.key:k8s.example.com"},
	}, server.ExtraArgs)
	expect.Same(t, []spec.File{
		{Path: dir + "oidc-ca-file.crt", Source: "files/oidc-ca-file.crt"},
		{Path: dir + "tls-sni-cert-1.crt", Source: "files/tls-sni-cert-1.crt"},
		{Path: dir + "tls-sni-key-1.key", FromEnv: "KEELSON_SECRET_TLS_SNI_KEY_1"},
		{Path: dir + "token-auth-file.csv", FromEnv: "KEELSON_SECRET_TOKEN_AUTH_FILE"},
	}, server.Files)
}

func TestAnImportReadsEtcdsVariablesAsFlags(t *testing.T) {
	cluster := eggo.cluster(t,
		withFlags(spec.ComponentEtcd, "ETCD_QUOTA_BACKEND_BYTES: 4294967296, ETCD_DATA_DIR: /data/etcd")[&eggo])
	expect.Same(t, map[string]spec.ArgValues{"quota-backend-bytes": {"4294967296"}},
		cluster.Components[spec.ComponentEtcd].ExtraArgs)
	expect.Same(t, "/data/etcd", cluster.DataDirs.Etcd)
}

// fileOf reads the YAML file that a flag of the API server names.
func fileOf(t *testing.T, cluster *spec.Cluster, flag string) string {
	t.Helper()
	server := cluster.Components[spec.ComponentAPIServer]
	for _, file := range server.Files {
		if file.Path == strings.Join(server.ExtraArgs[flag], "") {
			text, err := yaml.YAMLToJSON([]byte(file.Content))
			if err != nil {
				t.Fatal(err)
			}
			return string(text)
		}
	}
	return ""
}

func TestAnImportKeepsRKEsGuards(t *testing.T) {
	const audit, admission = "audit-policy-file", "admission-control-config-file"
	for _, c := range []struct{ keys, flag, want string }{
		{"", audit, `"rules":[{"level":"Metadata"}]`},
		{"audit_log: {enabled: false}", audit, ""},
		{
			"audit_log: {enabled: true, configuration: {policy: {kind: Policy, rules: [" +
				"&r {level: None, resources: [{group: '', resources: [secrets]}]}, *r]}}}",
			audit, `["secrets"]}]},{"level":"None","resources":[{"group":"","resources":["secrets"]}]}]`,
		},
		{"", admission, ""},
		{"pod_security_configuration: restricted", admission, `"enforce":"restricted"`},
		{"event_rate_limit: {enabled: true}", admission, `"qps":5000`},
		{"extra_args: {enable-admission-plugins: EventRateLimit}", admission, `"qps":5000`},
		{"event_rate_limit: {enabled: true, configuration: {limits: [{qps: 7}]}}", admission, `{"limits":[{"qps":7}]}`},
		{
			"pod_security_configuration: restricted, admission_configuration: " +
				"{plugins: [{name: PodSecurity, path: '', configuration: {defaults: {enforce: baseline}}}]}",
			admission, `"plugins":[{"configuration":{"defaults":{"enforce":"baseline"}},"name":"PodSecurity"}]`,
		},
	} {
		t.Run(c.keys, func(t *testing.T) {
			got := fileOf(t, rke.cluster(t, rkeBase+"services: {kube-api: {"+c.keys+"}}"), c.flag)
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("want %q in the file of %s, got %q", c.want, c.flag, got)
			}
		})
	}
	problems := rke.refuse(t, rkeBase+"services: {kube-api: {admission_configuration: {plugins: [{path: /a}]}}}")
	expect.Same(t, "services.kube-api.admission_configuration.plugins[0].path", problems[0].Key)

	server := rke.cluster(t, rkeBase+"authentication: {strategy: x509|webhook, webhook: {config_file: hunter2}}").
		Components[spec.ComponentAPIServer]
	expect.Same(t, "KEELSON_SECRET_AUTHENTICATION_TOKEN_WEBHOOK_CONFIG_FILE", server.Files[1].FromEnv)
}

func TestAnImportKeepsWhatARunningRKEClusterRestsOn(t *testing.T) {
	cluster := rke.cluster(t, rkeBase+`prefix_path: /opt/rke
dns: {nodelocal: {ip_address: 169.254.20.10}}
services:
  kubelet: {cluster_dns_server: 10.43.0.53}
  kube-api: {extra_args_array: {api-audiences: [vault]}}
`)
	flags := cluster.Components[spec.ComponentAPIServer].ExtraArgs
	expect.Same(t, spec.ArgValues{"rke"}, flags["service-account-issuer"])
	expect.Same(t, spec.ArgValues{"unknown", "vault"}, flags["api-audiences"])
	expect.Same(t, spec.ArgValues{"/opt/rke/var/log/kube-audit/audit-log.json"}, flags["audit-log-path"])
	expect.Same(t, "10.43.0.53", cluster.Network.DNSAddress().String())
	expect.Same(t, `["169.254.20.10"]`, string(cluster.Components[spec.ComponentKubelet].Config["clusterDNS"]))
	expect.Same(t, spec.DataDirs{Etcd: "/opt/rke/var/lib/etcd", Kubelet: "/opt/rke/var/lib/kubelet"}, cluster.DataDirs)
	expect.Same(t, "true", cluster.Hosts[0].Labels["node-role.kubernetes.io/worker"])

	bound := rke.cluster(t, rkeBase+"services: {etcd: {extra_args: {data-dir: /var/lib/rancher/etcd/data/}, "+
		"extra_binds: ['/ssd/etcd:/var/lib/rancher/etcd/data:z']}}")
	expect.Same(t, "/ssd/etcd", bound.DataDirs.Etcd)
}

func TestWhatBecomesOfRKEsPlugin(t *testing.T) {
	fresh := spec.ImportOptions{NewCluster: true}
	open := spec.ImportOptions{NewCluster: true, DropNetworkPolicy: true}
	for _, c := range []struct {
		options       spec.ImportOptions
		network, want string
	}{
		{spec.ImportOptions{}, "plugin: flannel", "none  4789"},
		{spec.ImportOptions{}, "", "none  4789"},
		{fresh, "plugin: Flannel", "routed vxlan 8472"},
		{fresh, "plugin: flannel, options: {flannel_backend_port: 4789}", "routed vxlan 4789"},
		{fresh, "plugin: flannel, options: {flannel_backend_type: host-gw}", "routed none 4789"},
		{fresh, "plugin: flannel, options: {flannel_backend_type: wireguard}", "none  4789"},
		{fresh, "", "none  4789"},
		{open, "", "routed vxlan 8472"},
		{open, "plugin: canal, options: {canal_flannel_backend_port: 9000}", "routed vxlan 9000"},
		{open, "plugin: calico", "none  4789"},
	} {
		cluster := rke.with(c.options).cluster(t, rkeBase+"network: {"+c.network+"}")
		network := cluster.Network
		if got := fmt.Sprint(network.Plugin, " ", network.Encapsulation, " ", network.VXLANPort()); got != c.want {
			t.Errorf("%+v of {%s}: want %q, got %q", c.options, c.network, c.want, got)
		}
		issuers := cluster.Components[spec.ComponentAPIServer].ExtraArgs["service-account-issuer"]
		expect.Same(t, c.options.NewCluster, issuers == nil)
	}
}
