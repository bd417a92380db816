package component

import (
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// ControlPlaneKeysPath holds the control plane's keys, for a recovery of the state.
const ControlPlaneKeysPath = ConfigDir + "/controlplane-keys.json"

// APIServerName is a name that every API server's certificate has.
const APIServerName = "kubernetes"

const frontProxyUser = "front-proxy-client"

func kubernetesBinary(name Name, version spec.Version) Binary {
	return Binary{"kubernetes", version, string(name)}
}

func (l *Layout) frontProxyCA() File {
	return publicFile(PKIDir+"/front-proxy-ca.crt", l.Keys.Rings[pki.FrontProxyCA].Bundle())
}

func (l *Layout) serviceAccountKey() File {
	return privateFile(PKIDir+"/sa.key", []byte(l.Keys.Rings[pki.ServiceAccount].Current.Private))
}

func (l *Layout) apiServerNames(machine Machine) []string {
	host, network := machine.Entry, l.Spec.Network
	return slices.Concat([]string{
		host.Name, host.Address, "localhost", "127.0.0.1",
		APIServerName, "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + network.DNSDomain,
		network.APIServiceAddress().String(), l.Spec.API.Endpoint,
	}, nodeAddresses(host), l.Spec.API.ExtraNames, l.Balancers, l.floatingNames(machine))
}

// EtcdFor lists the members that the host's API server uses.
func (l *Layout) EtcdFor(host string) []Server {
	if !slices.Contains(l.OnOwnMember, host) {
		return l.Etcd
	}
	return slices.DeleteFunc(slices.Clone(l.Etcd), func(member Server) bool { return member.Name != host })
}

func (l *Layout) apiServer(machine Machine) Component {
	host := machine.Entry
	serving := l.leaf("apiserver", pki.Leaf{
		Authority: pki.KubernetesCA, CommonName: "kube-apiserver", Names: l.apiServerNames(machine),
	}).
		servedAt(spec.APIServerPort)
	toKubelet := l.leaf("apiserver-kubelet-client", pki.Leaf{
		Authority: pki.KubernetesCA, CommonName: "kube-apiserver-kubelet-client", Client: true,
	})
	toEtcd := l.leaf("apiserver-etcd-client", pki.Leaf{
		Authority: pki.EtcdCA, CommonName: "kube-apiserver-etcd-client", Client: true,
	})
	toAggregated := l.leaf(frontProxyUser, pki.Leaf{
		Authority: pki.FrontProxyCA, CommonName: frontProxyUser, Client: true,
	})

	encryption := privateFile(KubernetesDir+"/encryption.yaml", render("encryption.yaml", l.Keys.EncryptionRules()))
	verifyKeys := publicFile(PKIDir+"/sa.pub", l.Keys.Rings[pki.ServiceAccount].Bundle())
	signingKey, frontProxyCA := l.serviceAccountKey(), l.frontProxyCA()
	var etcdServers []string
	for _, server := range l.EtcdFor(host.Name) {
		etcdServers = append(etcdServers, clientURL(server.Address))
	}
	args := flags{
		"advertise-address":                  host.InternalAddress.String(),
		"secure-port":                        strconv.Itoa(spec.APIServerPort),
		"allow-privileged":                   "true",
		"authorization-mode":                 "Node,RBAC",
		"enable-admission-plugins":           "NodeRestriction",
		"profiling":                          "false",
		"client-ca-file":                     l.shared.ca.Path,
		"tls-cert-file":                      serving.CertificatePath(),
		"tls-private-key-file":               serving.KeyPath(),
		"tls-cipher-suites":                  strongCiphers,
		"etcd-servers":                       strings.Join(etcdServers, ","),
		"etcd-cafile":                        etcdCAPath,
		"etcd-certfile":                      toEtcd.CertificatePath(),
		"etcd-keyfile":                       toEtcd.KeyPath(),
		"encryption-provider-config":         encryption.Path,
		"kubelet-certificate-authority":      l.shared.ca.Path,
		"kubelet-client-certificate":         toKubelet.CertificatePath(),
		"kubelet-client-key":                 toKubelet.KeyPath(),
		"kubelet-preferred-address-types":    "InternalIP",
		"service-cluster-ip-range":           l.Spec.Network.ServiceCIDR.String(),
		"service-account-issuer":             l.Spec.ServiceAccountIssuer(),
		"service-account-key-file":           verifyKeys.Path,
		"service-account-signing-key-file":   signingKey.Path,
		"enable-aggregator-routing":          "true",
		"proxy-client-cert-file":             toAggregated.CertificatePath(),
		"proxy-client-key-file":              toAggregated.KeyPath(),
		"requestheader-client-ca-file":       frontProxyCA.Path,
		"requestheader-allowed-names":        frontProxyUser,
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-username-headers":     "X-Remote-User",
		// Without this, open watches hold a stopping server for a minute. shutdown-send-retry-after would end the
		// other streams too, but tells each client to wait 5 s, where it could go to another server at once.
		"shutdown-watch-termination-grace-period": "1s",
	}
	// 1.33 reserves each clusterIP twice, for the sake of older servers, and never frees the second after an
	// interrupted apply. Later releases have this gate on.
	if machine.ControlPlaneVersion.Minor == 33 && !l.OldAllocator {
		args["feature-gates"] = "DisableAllocatorDualWrite=true"
	}
	if l.Adopting != "" {
		args["enable-bootstrap-token-auth"] = "true"
	}
	if l.UnverifiedKubelets {
		delete(args, "kubelet-certificate-authority")
	}
	custom := l.custom(machine, APIServer)
	var hardening []File
	if l.hardened() {
		hardening = l.hardenAPIServer(args, custom)
	}
	binary := kubernetesBinary(APIServer, machine.ControlPlaneVersion)
	unit := service{
		Description: "Kubernetes API server", Program: binary.Path(),
		Args: args.with(APIServer, custom),
		Unit: []string{"After=" + Etcd.Unit()}, Critical: true,
		// By then it has finished its requests, and waits only for streams such as `kubectl logs -f`.
		StopSeconds: 5,
	}
	keys := l.Keys.Encode(pki.KubernetesCA, pki.FrontProxyCA, pki.ServiceAccount, pki.Encryption)
	return Component{
		Version: binary.Version, Binaries: []Binary{binary}, Restored: l.Restored,
		Leaves: []Leaf{serving, toKubelet, toEtcd, toAggregated},
		Files: append([]File{
			l.unit(APIServer, machine, unit), l.shared.ca, l.etcdCA(), frontProxyCA, verifyKeys, signingKey, encryption,
			privateFile(ControlPlaneKeysPath, keys).passive(),
		}, hardening...),
		Health: Health{Port: spec.APIServerPort, Path: "/readyz", TLS: true},
	}
}

// controller is what the controller manager and the scheduler have in common.
// Both use the API server of their own host, which is never older than they are.
func (l *Layout) controller(name Name, machine Machine, port int) (Component, flags) {
	port = portOf(l.custom(machine, name), "secure-port", "", port)
	leaf := l.leaf(strings.TrimPrefix(string(name), "kube-"), pki.Leaf{
		Authority: pki.KubernetesCA, CommonName: "system:" + string(name), Client: true,
		Names: []string{"localhost", "127.0.0.1"},
	}).servedAt(port)
	config, frontProxyCA := l.kubeconfig(name, spec.APIServerPort, leaf), l.frontProxyCA()
	binary := kubernetesBinary(name, machine.ControlPlaneVersion)
	component := Component{
		Version: binary.Version, Binaries: []Binary{binary}, Leaves: []Leaf{leaf}, Restored: l.Restored,
		Files:  []File{config, l.shared.ca, frontProxyCA},
		Health: Health{Port: port, Path: "/healthz", TLS: true},
	}
	return component, flags{
		"kubeconfig":                   config.Path,
		"authentication-kubeconfig":    config.Path,
		"authorization-kubeconfig":     config.Path,
		"authentication-skip-lookup":   "true",
		"client-ca-file":               l.shared.ca.Path,
		"requestheader-client-ca-file": frontProxyCA.Path,
		"requestheader-allowed-names":  frontProxyUser,
		"bind-address":                 "127.0.0.1",
		"tls-cert-file":                leaf.CertificatePath(),
		"tls-private-key-file":         leaf.KeyPath(),
		"tls-cipher-suites":            strongCiphers,
	}
}

func (l *Layout) controllerUnit(name Name, description string, machine Machine, args flags) File {
	return l.unit(name, machine, service{
		Description: description, Program: kubernetesBinary(name, machine.ControlPlaneVersion).Path(),
		Args: args.with(name, l.custom(machine, name)), Unit: []string{"After=" + APIServer.Unit()}, Critical: true,
	})
}

func (l *Layout) controllerManager(machine Machine) Component {
	component, args := l.controller(ControllerManager, machine, 10257)
	// The signer takes one certificate, where ca.crt holds two during a rotation.
	authority := l.Keys.Rings[pki.KubernetesCA].Current
	signer := publicFile(PKIDir+"/signer.crt", authority.Signer())
	signerKey := privateFile(PKIDir+"/ca.key", []byte(authority.Private))
	tokenKey := l.serviceAccountKey()
	args["cluster-name"] = l.Spec.Name
	args["cluster-cidr"] = l.Spec.Network.PodCIDR.String()
	args["service-cluster-ip-range"] = l.Spec.Network.ServiceCIDR.String()
	args["allocate-node-cidrs"] = strconv.FormatBool(
		l.Spec.Network.Plugin == spec.PluginNone && l.Spec.Network.AllocatesNodeCIDRs())
	args["cluster-signing-cert-file"] = signer.Path
	args["cluster-signing-key-file"] = signerKey.Path
	args["root-ca-file"] = l.shared.ca.Path
	args["service-account-private-key-file"] = tokenKey.Path
	args["use-service-account-credentials"] = "true"
	args["flex-volume-plugin-dir"] = l.volumePluginDir()
	args["profiling"] = "false"
	switch network := l.Spec.Network; {
	case network.Plugin != spec.PluginNone:
	case network.DualStack():
		args["node-cidr-mask-size-ipv4"] = strconv.Itoa(network.NodeBits())
		args["node-cidr-mask-size-ipv6"] = strconv.Itoa(network.NodeBitsIPv6())
	case network.NodeMaskSize != 0:
		args["node-cidr-mask-size"] = strconv.Itoa(network.NodeMaskSize)
	}
	if l.Adopting != "" {
		args["controllers"] = "*,bootstrapsigner,tokencleaner"
	}
	if l.hardened() {
		// The benchmark wants it stated. This is the default, under which no Job loses its pods' logs.
		args["terminated-pod-gc-threshold"] = "12500"
	}
	component.Files = append(component.Files, signer, signerKey, tokenKey,
		l.controllerUnit(ControllerManager, "Kubernetes controller manager", machine, args))
	return component
}

func (l *Layout) scheduler(machine Machine) Component {
	component, args := l.controller(Scheduler, machine, 10259)
	custom := l.custom(machine, Scheduler)
	config := privateFile(KubernetesDir+"/scheduler.yaml",
		withConfig(render("scheduler.json", args["kubeconfig"]), custom))
	if l.hardened() && textOf(custom, "", "enableProfiling") != "true" {
		// The scheduler goes by its file, and the benchmark by this flag.
		args["profiling"] = "false"
	}
	delete(args, "kubeconfig")
	args["config"] = config.Path
	component.Files = append(component.Files, config,
		l.controllerUnit(Scheduler, "Kubernetes scheduler", machine, args))
	return component
}
