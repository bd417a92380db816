package spec

import (
	"encoding/json"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"sync"
)

const (
	useHostName     = "use the host's name"
	useInternal     = "use the host's internalAddress"
	usePodCIDR      = "use network.podCIDR"
	useServiceCIDR  = "use network.serviceCIDR"
	useConfig       = "put the settings under this component's config"
	useEtcdRole     = "give hosts the etcd role, or take it from them"
	ownCertificates = "remove it, since Keelson issues the certificates and keys"
	ownPort         = "remove it, since Keelson checks the component's health at its usual port"
	ownHeader       = "remove it, since Keelson writes the file's header"
	keepRunning     = "remove it, since the component would exit at once"
	twoLeaders      = "two leaders would act at once"
)

// settings is the table of flags and config keys that need care. Validation, rendering, the guards and the
// manual all read it. What it does not list is passed on as given.
var settings = sync.OnceValue(func() map[ComponentName][]setting {
	return map[ComponentName][]setting{
		ComponentEtcd:              etcdSettings(),
		ComponentAPIServer:         apiServerSettings(),
		ComponentControllerManager: controllerManagerSettings(),
		ComponentScheduler:         schedulerSettings(),
		ComponentKubelet:           kubeletSettings(),
		ComponentKubeProxy:         kubeProxySettings(),
	}
})

func etcdSettings() []setting {
	return []setting{
		owned("--name", useHostName),
		owned("--data-dir --wal-dir", "use dataDirs.etcd"),
		owned("--initial-cluster --initial-cluster-state --initial-cluster-token --discovery --discovery-srv "+
			"--discovery-token --discovery-endpoints --proxy", useEtcdRole),
		owned("--listen-peer-urls --initial-advertise-peer-urls --listen-client-urls --listen-client-http-urls "+
			"--advertise-client-urls", useInternal),
		owned("--force-new-cluster", "use keelson etcd recover"),
		owned("--strict-reconfig-check", "remove it, since the check protects quorum"),
		owned("--config-file", "use extraArgs, since etcd ignores all flags when it has a file"),
		owned("--cert-file --key-file --trusted-ca-file --client-cert-auth --client-cert-file --client-key-file "+
			"--client-cert-allowed-hostname --auto-tls --peer-cert-file --peer-key-file --peer-trusted-ca-file "+
			"--peer-client-cert-auth --peer-client-cert-file --peer-client-key-file --peer-cert-allowed-cn "+
			"--peer-cert-allowed-hostname --peer-auto-tls", ownCertificates),
		restricted("--unsafe-no-fsync", anyOf("true"), "a power cut would lose writes that etcd has confirmed"),
	}
}

func apiServerSettings() []setting {
	const (
		liveTokens = "the tokens that pods hold would be rejected"
		frontProxy = "aggregated APIs, such as metrics-server, would reject the API server"
	)
	return []setting{
		owned("--etcd-servers", useEtcdRole),
		owned("--service-cluster-ip-range", useServiceCIDR),
		owned("--secure-port", "use api.port with a load balancer"),
		owned("--advertise-address", useInternal),
		owned("--admission-control", "use enable-admission-plugins, which keeps NodeRestriction"),
		owned("--tls-cert-file --tls-private-key-file",
			"use api.extraNames for more names, or tls-sni-cert-key for a certificate of your own"),
		owned("--client-ca-file --etcd-cafile --etcd-certfile --etcd-keyfile --kubelet-certificate-authority "+
			"--kubelet-client-certificate --kubelet-client-key --service-account-key-file "+
			"--service-account-signing-key-file --service-account-signing-endpoint --encryption-provider-config",
			ownCertificates),

		restricted("--authorization-mode", anyOf("AlwaysAllow"), "anyone who reaches the API could do anything"),
		restricted("--disable-admission-plugins", anyOf("NodeRestriction"),
			"one Node's credentials could change every Node and pod"),
		restricted("--enable-admission-plugins", anyOf("AlwaysDeny"), "the API would take no writes"),
		restricted("--requestheader-allowed-names", anyOf(""),
			"any certificate of the front proxy's CA could act as any user"),
		restricted("--bind-address", allBut("0.0.0.0", "::"),
			"the API server must answer both on loopback and at the host's address"),
		restricted("--runtime-config", turningOff("api/all", "api/ga", "api/v1", "v1", "apps/v1",
			"coordination.k8s.io/v1", "discovery.k8s.io/v1", "policy/v1", "rbac.authorization.k8s.io/v1"),
			"the API would not serve what the cluster runs on"),

		additive("--enable-admission-plugins --authorization-mode --requestheader-allowed-names " +
			"--requestheader-username-headers --requestheader-group-headers --requestheader-extra-headers-prefix " +
			"--feature-gates"),
		exclusive("--authorization-config",
			"--authorization-mode --authorization-webhook-* --authorization-policy-file"),
		exclusive("--authentication-config", "--oidc-*"),

		fixed("--etcd-prefix", "/registry", "the API would serve an empty cluster").
			spelledBy(func(prefix string) string { return path.Join("/", prefix) }),
		fixed("--etcd-servers-overrides", "", "the API would not find the objects that it has stored"),
		fixed("--storage-backend", "etcd3", "the API would not find the objects that it has stored"),
		fixed("--storage-media-type", "application/vnd.kubernetes.protobuf",
			"etcd would hold objects in two encodings, and Keelson does not rewrite them"),
		fixed("--requestheader-client-ca-file", "", frontProxy),
		fixed("--proxy-client-cert-file", "", frontProxy),
		fixed("--proxy-client-key-file", "", frontProxy),

		staged("--service-account-issuer", liveTokens, tokenClaim{
			standard: func(c *Cluster, _ Component) []string { return []string{c.ServiceAccountIssuer()} },
			issued:   func(values []string) []string { return values[:1] },
			stages:   "list the new issuer after the old one, then put it first, and later drop the old one",
		}),
		staged("--api-audiences", liveTokens, tokenClaim{
			standard: func(c *Cluster, custom Component) []string {
				if issuers := custom.values("--service-account-issuer"); issuers != nil {
					return issuers
				}
				return []string{c.ServiceAccountIssuer()}
			},
			issued: func(values []string) []string { return values },
			stages: "list the new audience beside the old one, and later drop the old one",
		}),
	}
}

func controllerManagerSettings() []setting {
	return []setting{
		owned("--cluster-cidr --cidr-allocator-type", usePodCIDR),
		owned("--allocate-node-cidrs", "use network.allocateNodeCIDRs"),
		owned("--node-cidr-mask-size --node-cidr-mask-size-ipv4", "use network.nodeMaskSize"),
		owned("--service-cluster-ip-range", useServiceCIDR),
		owned("--secure-port", ownPort),
		owned("--kubeconfig --root-ca-file --service-account-private-key-file --cluster-signing-cert-file "+
			"--cluster-signing-key-file --cluster-signing-kube* --cluster-signing-legacy-*", ownCertificates),
		onLoopback("--bind-address"),
		restricted("--use-service-account-credentials", anyOf("false"), "the controllers would lack their permissions"),
		restricted("--controllers", without("*"), "every controller that is not listed would stop").
			remedied(`start the list with "*", and turn controllers off with -NAME`),
		restricted("--leader-elect", noElection(), twoLeaders),
		fixed("--leader-elect-resource-name", "kube-controller-manager", twoLeaders),
		fixed("--leader-elect-resource-namespace", "kube-system", twoLeaders),
	}
}

func schedulerSettings() []setting {
	return slices.Concat([]setting{
		owned("--config", useConfig),
		owned("--secure-port", ownPort),
		owned("--write-config-to", keepRunning),
		owned("--kubeconfig clientConnection.kubeconfig", ownCertificates),
		owned("apiVersion kind", ownHeader),
		onLoopback("--bind-address"),
		restricted("profiles", anyValue("a list without default-scheduler", lacksDefaultScheduler),
			"pods that name no scheduler would stay Pending").remedied("add {schedulerName: default-scheduler}"),
		restricted("--leader-elect leaderElection.leaderElect", noElection(), twoLeaders),
		fixed("--leader-elect-resource-name leaderElection.resourceName", "kube-scheduler", twoLeaders),
		fixed("--leader-elect-resource-namespace leaderElection.resourceNamespace", "kube-system", twoLeaders),
	}, clientFlags(), ignored(map[string]string{"--contention-profiling": "enableContentionProfiling"}))
}

// clientFlags are ignored alike by the scheduler and kube-proxy.
func clientFlags() []setting {
	return ignored(map[string]string{
		"--kube-api-burst":        "clientConnection.burst",
		"--kube-api-content-type": "clientConnection.contentType",
		"--kube-api-qps":          "clientConnection.qps",
		"--profiling":             "enableProfiling",
	})
}

func kubeletSettings() []setting {
	const otherCgroups = "running pods would stay in their old cgroups"
	return []setting{
		owned("--hostname-override", useHostName),
		owned("--node-ip", useInternal),
		owned("--root-dir", "use dataDirs.kubelet"),
		owned("--config --config-dir", useConfig),
		owned("--cluster-domain clusterDomain", "use network.dnsDomain"),
		owned("--pod-cidr podCIDR", usePodCIDR),
		owned("--pod-infra-container-image", "use images.pause"),
		owned("--register-with-taints registerWithTaints", "use the host's taints"),
		owned("--port --healthz-port port healthzPort", ownPort),
		owned("--kubeconfig --bootstrap-kubeconfig --client-ca-file --tls-cert-file --tls-private-key-file "+
			"tlsCertFile tlsPrivateKeyFile authentication.x509.clientCAFile", ownCertificates),
		owned("apiVersion kind", ownHeader),

		restricted("--anonymous-auth authentication.anonymous.enabled", anyOf("true"),
			"the kubelet would take requests without credentials"),
		restricted("--authorization-mode authorization.mode", anyOf("AlwaysAllow"),
			"any pod's token could run commands in every container"),
		restricted("--read-only-port readOnlyPort", above(0), "anyone could read the Node's pods without credentials"),
		restricted(cgroupDriverNames, allBut(names(CgroupSystemd, CgroupFS)...), "the kubelet would not start"),
		restricted("--rotate-certificates --rotate-server-certificates rotateCertificates serverTLSBootstrap",
			anyOf("true"), "the kubelet would use certificates that Keelson neither renews nor rotates"),
		restricted("--register-node --enable-server registerNode enableServer", anyOf("false"),
			"the host would not work as a Node"),
		onLoopback("--healthz-bind-address healthzBindAddress"),
		restricted("--address address", anyValue("a loopback address", isLoopback),
			"the API server could not reach the kubelet for logs and exec"),
		restricted("--runonce runOnce", anyOf("true"), "the kubelet would exit"),
		withinPodAddresses("--max-pods maxPods"),

		additive("--eviction-hard evictionHard"),

		fixed("--container-runtime-endpoint containerRuntimeEndpoint", "unix:///run/containerd/containerd.sock",
			"running pods would be left behind in the old runtime"),
		fixed(cgroupDriverNames, string(CgroupSystemd), otherCgroups),
		fixed("--cgroup-root cgroupRoot", "/", otherCgroups).
			spelledBy(func(root string) string { return path.Join("/", root) }),
		fixed("--cgroups-per-qos cgroupsPerQOS", "true", otherCgroups),
		fixed("--enable-controller-attach-detach enableControllerAttachDetach", "true",
			"nothing would detach the volumes that are attached"),
		fixed("--provider-id providerID", "", "the Node would keep the ID that it registered with"),
		fixed("podLogsDir", "/var/log/pods", "the logs of running pods would be left behind"),
		fixed("userNamespaces.idsPerPod", "65536", "running pods would keep ID ranges of the old size"),
	}
}

func kubeProxySettings() []setting {
	return slices.Concat([]setting{
		owned("--hostname-override hostnameOverride", useHostName),
		owned("--cluster-cidr clusterCIDR", usePodCIDR),
		owned("--config", useConfig),
		owned("--cleanup --init-only --write-config-to", keepRunning),
		owned("--kubeconfig clientConnection.kubeconfig", ownCertificates),
		owned("apiVersion kind", ownHeader),
		restricted("mode", anyValue("a mode other than iptables, ipvs or nftables", func(mode string) bool {
			return !slices.Contains([]string{"", "iptables", "ipvs", "nftables"}, mode)
		}), "kube-proxy would not start").remedied("use one of those"),
	}, clientFlags(), ignored(map[string]string{
		"--bind-address":                      "bindAddress",
		"--bind-address-hard-fail":            "bindAddressHardFail",
		"--config-sync-period":                "configSyncPeriod",
		"--conntrack-max-per-core":            "conntrack.maxPerCore",
		"--conntrack-min":                     "conntrack.min",
		"--conntrack-tcp-be-liberal":          "conntrack.tcpBeLiberal",
		"--conntrack-tcp-timeout-close-wait":  "conntrack.tcpCloseWaitTimeout",
		"--conntrack-tcp-timeout-established": "conntrack.tcpEstablishedTimeout",
		"--conntrack-udp-timeout":             "conntrack.udpTimeout",
		"--conntrack-udp-timeout-stream":      "conntrack.udpStreamTimeout",
		"--detect-local-mode":                 "detectLocalMode",
		"--feature-gates":                     "featureGates",
		"--healthz-bind-address":              "healthzBindAddress",
		"--healthz-port":                      "healthzBindAddress",
		"--iptables-localhost-nodeports":      "iptables.localhostNodePorts",
		"--iptables-masquerade-bit":           "iptables.masqueradeBit",
		"--iptables-min-sync-period":          "iptables.minSyncPeriod",
		"--iptables-sync-period":              "iptables.syncPeriod",
		"--ipvs-exclude-cidrs":                "ipvs.excludeCIDRs",
		"--ipvs-min-sync-period":              "ipvs.minSyncPeriod",
		"--ipvs-scheduler":                    "ipvs.scheduler",
		"--ipvs-strict-arp":                   "ipvs.strictARP",
		"--ipvs-sync-period":                  "ipvs.syncPeriod",
		"--ipvs-tcp-timeout":                  "ipvs.tcpTimeout",
		"--ipvs-tcpfin-timeout":               "ipvs.tcpFinTimeout",
		"--ipvs-udp-timeout":                  "ipvs.udpTimeout",
		"--masquerade-all":                    "iptables.masqueradeAll",
		"--metrics-bind-address":              "metricsBindAddress",
		"--metrics-port":                      "metricsBindAddress",
		"--nodeport-addresses":                "nodePortAddresses",
		"--oom-score-adj":                     "oomScoreAdj",
		"--pod-bridge-interface":              "detectLocal.bridgeInterface",
		"--pod-interface-name-prefix":         "detectLocal.interfaceNamePrefix",
		"--proxy-mode":                        "mode",
		"--proxy-port-range":                  "portRange",
		"--show-hidden-metrics-for-version":   "showHiddenMetricsForVersion",
	}))
}

func onLoopback(names string) setting {
	return restricted(names, allBut("127.0.0.1", "0.0.0.0", "::"), "Keelson checks the component's health on loopback").
		remedied("use 0.0.0.0 to serve other hosts too")
}

func withinPodAddresses(names string) setting {
	tooMany := refusal{"more pods than a Node has addresses", func(c *Cluster, values []string) bool {
		return above(c.Network.podAddresses()).holds(c, values)
	}}
	row := restricted(names, tooMany.when("with the routed plugin", isRouted), "")
	row.explain = func(c *Cluster) (message, remedy string) {
		most := strconv.Itoa(c.Network.podAddresses())
		return "a Node has only " + most + " addresses for pods",
			"use " + most + " or fewer, or a lower network.nodeMaskSize before the cluster is created"
	}
	return row
}

func lacksDefaultScheduler(list string) bool {
	var profiles []struct{ SchedulerName string }
	if json.Unmarshal([]byte(list), &profiles) != nil {
		return false
	}
	for _, profile := range profiles {
		if profile.SchedulerName == "" || profile.SchedulerName == "default-scheduler" {
			return false
		}
	}
	return len(profiles) > 0
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddr(address)
	return err == nil && parsed.IsLoopback()
}

// isRouted tells whether Keelson gives pods their addresses. Another plugin may have ranges of its own.
func isRouted(c *Cluster) bool { return c.Network.Plugin == PluginRouted }

func noElection() refusal {
	several := func(c *Cluster) bool { return c.roleCounts()[RoleControlPlane] > 1 }
	return anyOf("false").when("with several control-plane hosts", several)
}
