package spec

import (
	"slices"
	"strings"
)

// owned is a group of settings on which Keelson's own work depends: identity,
// membership, certificates, and the places where it looks for a component.
type owned struct {
	remedy string
	names  []string
}

func own(remedy, names string) owned { return owned{remedy, strings.Fields(names)} }

const (
	useHostName     = "use the host's name"
	useInternal     = "use the host's internalAddress"
	usePodCIDR      = "use network.podCIDR"
	useServiceCIDR  = "use network.serviceCIDR"
	useDNSDomain    = "use network.dnsDomain"
	useTaints       = "use the host's taints"
	useConfig       = "put the settings under this component's config"
	useEtcdRole     = "give hosts the etcd role, or take it from them"
	ownCertificates = "remove it, since Keelson issues the certificates and keys"
	ownPort         = "remove it, since Keelson checks the component's health at its usual port"
)

func ownedFlag(component ComponentName, flag string) (remedy string, isOwned bool) {
	for _, group := range ownedFlags(component) {
		if slices.Contains(group.names, flag) {
			return group.remedy, true
		}
	}
	return "", false
}

func ownedFlags(component ComponentName) []owned {
	switch component {
	case ComponentEtcd:
		return []owned{
			own(useHostName, "name"),
			own("use dataDirs.etcd", "data-dir wal-dir"),
			own(useEtcdRole, "initial-cluster initial-cluster-state initial-cluster-token discovery discovery-srv"),
			own(useInternal, "listen-peer-urls initial-advertise-peer-urls listen-client-urls advertise-client-urls"),
			own("use keelson etcd recover", "force-new-cluster"),
			own("remove it, since the check protects quorum", "strict-reconfig-check"),
			own("use extraArgs, since etcd ignores all flags when it has a file", "config-file"),
			own(ownCertificates, "cert-file key-file trusted-ca-file client-cert-auth peer-cert-file peer-key-file peer-trusted-ca-file peer-client-cert-auth"),
		}
	case ComponentAPIServer:
		return []owned{
			own(useEtcdRole, "etcd-servers"),
			own(useServiceCIDR, "service-cluster-ip-range"),
			own("use api.port with a load balancer", "secure-port"),
			own(useInternal, "advertise-address"),
			own("use api.extraNames for more names, or tls-sni-cert-key for a certificate of your own", "tls-cert-file tls-private-key-file"),
			own(ownCertificates, "client-ca-file etcd-cafile etcd-certfile etcd-keyfile kubelet-client-certificate kubelet-client-key "+
				"service-account-key-file service-account-signing-key-file encryption-provider-config"),
		}
	case ComponentControllerManager:
		return []owned{
			own(usePodCIDR, "cluster-cidr allocate-node-cidrs node-cidr-mask-size node-cidr-mask-size-ipv4"),
			own(useServiceCIDR, "service-cluster-ip-range"),
			own(ownPort, "secure-port"),
			own(ownCertificates, "kubeconfig root-ca-file service-account-private-key-file cluster-signing-cert-file cluster-signing-key-file"),
		}
	case ComponentScheduler:
		return []owned{own(useConfig, "config"), own(ownPort, "secure-port"), own(ownCertificates, "kubeconfig")}
	case ComponentKubelet:
		return []owned{
			own(useHostName, "hostname-override"),
			own(useInternal, "node-ip"),
			own("use dataDirs.kubelet", "root-dir"),
			own(useConfig, "config"),
			own(useDNSDomain, "cluster-domain"),
			own(usePodCIDR, "pod-cidr"),
			own(useTaints, "register-with-taints"),
			own(ownPort, "port healthz-port"),
			own(ownCertificates, "kubeconfig bootstrap-kubeconfig client-ca-file tls-cert-file tls-private-key-file"),
		}
	}
	return []owned{own(useHostName, "hostname-override"), own(usePodCIDR, "cluster-cidr"), own(useConfig, "config"), own(ownCertificates, "kubeconfig")}
}

// ownedConfig names nested keys with dots.
func ownedConfig(component ComponentName) []owned {
	header := own("remove it, since Keelson writes the file's header", "apiVersion kind")
	switch component {
	case ComponentKubelet:
		return []owned{
			header,
			own(useDNSDomain, "clusterDomain"),
			own(usePodCIDR, "podCIDR"),
			own(useTaints, "registerWithTaints"),
			own(ownPort, "port healthzPort"),
			own(ownCertificates, "tlsCertFile tlsPrivateKeyFile authentication.x509.clientCAFile"),
		}
	case ComponentKubeProxy:
		return []owned{header, own(useHostName, "hostnameOverride"), own(usePodCIDR, "clusterCIDR"), own(ownCertificates, "clientConnection.kubeconfig")}
	}
	return []owned{header, own(ownCertificates, "clientConnection.kubeconfig")}
}

// ownedFiles lists what Keelson writes in folders that the file may use too.
func ownedFiles() []string {
	return []string{
		"/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/kubelet.conf", "/etc/kubernetes/proxy.conf", "/etc/kubernetes/scheduler.conf",
		"/etc/kubernetes/encryption.yaml", "/etc/kubernetes/kubelet.yaml", "/etc/kubernetes/kube-proxy.yaml", "/etc/kubernetes/scheduler.yaml",
		"/etc/containerd/config.toml", "/etc/cni/net.d/10-keelson.conflist", "/etc/sysctl.d/99-zz-keelson.conf",
	}
}
