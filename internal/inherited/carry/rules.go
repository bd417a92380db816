package carry

import (
	"slices"
	"strings"

	"keelson.dev/keelson/spec"
)

// Name is a flag with its dashes, a config key with dots between its levels, an environment variable with its dollar
// sign, or the path of a file.
type Name string

// patterns are names, of which one that ends in * stands for all that start so.
type patterns map[spec.ComponentName]string

func (p patterns) match(component spec.ComponentName, text string) bool {
	for pattern := range strings.FieldsSeq(p[component]) {
		prefix, open := strings.CutSuffix(pattern, "*")
		if text == pattern || open && strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

const (
	controllerCredentials = " --authentication-kubeconfig --authorization-kubeconfig --client-ca-file " +
		"--requestheader-client-ca-file --authentication-skip-lookup"
	usualForControllers = " --bind-address=127.0.0.1 --leader-elect=true --profiling=false"
)

// replaced are the settings that Keelson has a way of its own for, beside those that the cluster file refuses as owned.
var replaced = patterns{
	spec.ComponentAPIServer: "--enable-bootstrap-token-auth --kubelet-preferred-address-types --apiserver-count " +
		"--requestheader-client-ca-file --proxy-client-cert-file --proxy-client-key-file " +
		"--encryption-provider-config-automatic-reload",
	spec.ComponentControllerManager: "--cluster-name --configure-cloud-routes" + controllerCredentials,
	spec.ComponentScheduler:         controllerCredentials,
	spec.ComponentKubelet: "--rotate-certificates --rotate-server-certificates rotateCertificates serverTLSBootstrap " +
		"--cert-dir --node-labels --container-runtime-endpoint containerRuntimeEndpoint " +
		"--cgroup-driver --cluster-dns --pod-manifest-path",
}

// usual are the values that hold without a word in the cluster file, as NAME=VALUE.
var usual = patterns{
	spec.ComponentEtcd: "--listen-metrics-urls=http://127.0.0.1:2381 --snapshot-count=10000 --logger=zap " +
		"--pre-vote=true --experimental-initial-corrupt-check=true --feature-gates=InitialCorruptCheck=true " +
		"--experimental-watch-progress-notify-interval=5s --watch-progress-notify-interval=5s --enable-v2=false " +
		"--metrics=basic --log-level=info --quota-backend-bytes=2147483648",
	spec.ComponentAPIServer: "--allow-privileged=true --anonymous-auth=true --authorization-mode=Node,RBAC " +
		"--bind-address=0.0.0.0 --bind-address=:: --secure-port=6443 --profiling=false " +
		"--enable-aggregator-routing=true --endpoint-reconciler-type=lease --storage-backend=etcd3 " +
		"--etcd-prefix=/registry --service-node-port-range=30000-32767 --service-account-lookup=true " +
		"--requestheader-extra-headers-prefix=X-Remote-Extra- --requestheader-group-headers=X-Remote-Group " +
		"--requestheader-username-headers=X-Remote-User",
	spec.ComponentControllerManager: "--use-service-account-credentials=true --secure-port=10257 " +
		"--cidr-allocator-type=RangeAllocator" + usualForControllers,
	spec.ComponentScheduler: "--secure-port=10259 leaderElection.leaderElect=true enableProfiling=false" +
		usualForControllers,
	spec.ComponentKubelet: "authentication.anonymous.enabled=false authentication.webhook.enabled=true " +
		"authorization.mode=Webhook cgroupDriver=systemd healthzBindAddress=127.0.0.1 healthzPort=10248 port=10250 " +
		"address=0.0.0.0 address=:: resolvConf=/etc/resolv.conf failSwapOn=true maxPods=110 cpuManagerPolicy=none " +
		"--anonymous-auth=false --authentication-token-webhook=true --authorization-mode=Webhook --read-only-port=0 " +
		"--address=0.0.0.0 --port=10250 --healthz-port=10248 --resolv-conf=/etc/resolv.conf " +
		"--cgroups-per-qos=true cgroupsPerQOS=true",
	spec.ComponentKubeProxy: "mode=iptables bindAddress=0.0.0.0",
}

// unsupported are owned settings that Keelson has no counterpart to, so that a cluster which uses one would lose it.
var unsupported = patterns{
	spec.ComponentEtcd: "--wal-dir --config-file --peer-cert-allowed-* --client-cert-allowed-hostname " +
		"--listen-client-http-urls",
	spec.ComponentAPIServer: "--secure-port --admission-control --service-account-signing-endpoint",
	spec.ComponentControllerManager: "--secure-port --cidr-allocator-type --cluster-signing-kube* " +
		"--cluster-signing-legacy-*",
	spec.ComponentScheduler: "--secure-port",
	spec.ComponentKubelet:   "--port port --healthz-port healthzPort",
}

// vital are the settings that guard the cluster, or that its data, its tokens or its running pods depend on.
var vital = patterns{
	spec.ComponentEtcd: "--wal-dir --config-file --peer-cert-allowed-* --client-cert-allowed-hostname " +
		"--client-crl-file --peer-crl-file --tls-min-version --quota-backend-bytes",
	spec.ComponentAPIServer: "--audit-* --admission-* --enable-admission-plugins --disable-admission-plugins " +
		"--allow-privileged --oidc-* --authentication-* --anonymous-auth --token-auth-file --authorization-* " +
		"--service-account-* --api-audiences --requestheader-* --tls-min-version --tls-sni-cert-key --secure-port " +
		"--egress-selector-config-file --etcd-prefix --etcd-servers-overrides --storage-* --feature-gates " +
		"--runtime-config --emulated-version --service-node-port-range",
	spec.ComponentControllerManager: "--cluster-signing-* --leader-elect-resource-* --tls-min-version " +
		"--node-cidr-mask-size-ipv6",
	spec.ComponentScheduler: "--leader-elect-resource-name* leaderElection.resourceName* --tls-min-version " +
		"profiles extenders",
	spec.ComponentKubelet: "clusterDNS staticPodPath cgroupDriver seccompDefault --seccomp-default " +
		"protectKernelDefaults --protect-kernel-defaults enableDebuggingHandlers --enable-debugging-handlers " +
		"tlsMinVersion --tls-min-version providerID --provider-id cgroupRoot --cgroup-root cgroupsPerQOS " +
		"--cgroups-per-qos enableControllerAttachDetach --enable-controller-attach-detach podLogsDir " +
		"userNamespaces.* cpuManagerPolicy --cpu-manager-policy memoryManagerPolicy --memory-manager-policy " +
		"imagePullCredentialsVerificationPolicy",
	spec.ComponentKubeProxy: "mode nodePortAddresses",
}

// Vital reports whether an adoption may neither drop a setting nor change it.
func Vital(component spec.ComponentName, name Name) bool { return vital.match(component, string(name)) }

// impliedItems has the flags that are sets, with the items that hold whether or not they are given.
var impliedItems = map[Name][]string{
	"--enable-admission-plugins": strings.Fields("NodeRestriction NamespaceLifecycle LimitRanger ServiceAccount " +
		"TaintNodesByCondition PodSecurity Priority DefaultTolerationSeconds DefaultStorageClass " +
		"StorageObjectInUseProtection PersistentVolumeClaimResize RuntimeClass CertificateApproval " +
		"CertificateSigning CertificateSubjectRestriction DefaultIngressClass MutatingAdmissionWebhook " +
		"ValidatingAdmissionPolicy ValidatingAdmissionWebhook ResourceQuota"),
	"--requestheader-allowed-names": {"front-proxy-client"},
	// Keelson runs these until the adoption ends, and has no use for bootstrap tokens afterwards.
	"--controllers": {
		"bootstrapsigner", "tokencleaner", "bootstrap-signer-controller", "token-cleaner-controller",
	},
	"--disable-admission-plugins": nil, "--feature-gates": nil, "--runtime-config": nil,
}

// components lists those that have settings, in the order in which they start.
func components() []spec.ComponentName {
	return []spec.ComponentName{
		spec.ComponentEtcd, spec.ComponentAPIServer, spec.ComponentControllerManager, spec.ComponentScheduler,
		spec.ComponentKubelet, spec.ComponentKubeProxy,
	}
}

// isSystemBundle is true of the file of public CAs, which each host has and keeps up to date.
func isSystemBundle(file string) bool {
	return slices.Contains([]string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}, file)
}
