package proof

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Stage is a part of the proof. Each is tried only if those before it have not failed.
type Stage int

// The stages.
const (
	Kubelet Stage = iota + 1
	Sandbox
	Reach
	ReachIPv6
	Service
	Name
	ServiceIPv6
	// unfinished stands for a failure of the proof itself, such as a lost connection.
	unfinished Stage = -1
)

// Outcome is how the proof went on one Node.
type Outcome struct {
	Host string
	// Skipped says why some or all of it does not apply.
	Skipped string
	// Finding names the likely cause of a failure.
	Finding preflight.Finding
	// Address is the one that its pod got, if any.
	Address netip.Addr

	passed []Stage
	failed Stage
	// way is how the Node sends pods' packets.
	way state.Way
	// adopting is set while the cluster is being taken over from another installer.
	adopting bool
}

// Flawless stands for a Node on which everything has worked.
func Flawless() Outcome {
	return Outcome{passed: []Stage{Kubelet, Sandbox, Reach, ReachIPv6, Service, Name, ServiceIPv6}}
}

// Failed reports whether pods do not work there, or the proof could not be finished.
func (o Outcome) Failed() bool { return o.failed != 0 }

// LacksPlugin reports whether only a pod on the host's network could be tried.
func (o Outcome) LacksPlugin() bool { return o.Skipped == noPlugin }

// ResolvedName reports whether a pod there has had an answer from the built-in CoreDNS.
func (o Outcome) ResolvedName() bool { return slices.Contains(o.passed, Name) }

// WorseThan reports whether something fails that worked before.
func (o Outcome) WorseThan(before Outcome) bool { return slices.Contains(before.passed, o.failed) }

// Err gives each failure once, with the hosts that have it.
func Err(outcomes []Outcome) error {
	var all []error
	said := map[string]bool{}
	for _, first := range outcomes {
		if !first.Failed() || said[first.Finding.Remedy] {
			continue
		}
		said[first.Finding.Remedy] = true
		var alike []string
		for _, other := range outcomes {
			if other.Host != first.Host && other.Finding.Remedy == first.Finding.Remedy {
				alike = append(alike, other.Host)
			}
		}
		err := fmt.Errorf("%s: %w", first.Host, first.Finding)
		if len(alike) > 0 {
			err = fmt.Errorf("%w (likewise on %s)", err, strings.Join(alike, ", "))
		}
		all = append(all, err)
	}
	return errors.Join(all...)
}

func (o *Outcome) fail(stage Stage, remedy, format string, args ...any) {
	o.failed = stage
	o.Finding = preflight.Finding{
		Check: preflight.Pods, Result: preflight.Failed, Problem: fmt.Sprintf(format, args...), Remedy: remedy,
	}
}

func (o *Outcome) failSandbox(cluster *spec.Cluster, err error) {
	if errors.Is(err, machine.ErrKubeletStopped) {
		o.passed = nil
		o.fail(Kubelet, "check the kubelet's settings, and see `journalctl -u kubelet` there", "%v", err)
		return
	}
	remedy := "see `journalctl -u kubelet -u containerd` there"
	if strings.Contains(err.Error(), "network is not ready") {
		remedy = "see why the network plugin's pod does not run there"
	} else if strings.Contains(err.Error(), "image") {
		remedy = fmt.Sprintf("check images.pause, which is %s, and that the host can pull it or the artifact "+
			"directory has it", cluster.Images.Pause)
	}
	o.fail(Sandbox, remedy, "no pod starts: %v", err)
}

func (o *Outcome) failAddress(cluster *spec.Cluster, address netip.Addr) {
	o.fail(Sandbox, "move the network that sorts before Keelson's out of /etc/cni/net.d",
		"a pod got the address %s, which is not in %s", address, cluster.Network.PodCIDR)
}

func (o *Outcome) failIPv6Address(network spec.Network) {
	remedy := "turn on IPv6 in the network plugin"
	if network.Plugin == spec.PluginRouted {
		remedy = "move the network that sorts before Keelson's out of /etc/cni/net.d"
	}
	o.fail(Sandbox, remedy, "a pod got no IPv6 address, and network.podCIDR has %s", network.PodCIDR.IPv6)
}

func unreachableRemedy(network spec.Network, pods netip.Prefix, way state.Way) string {
	switch {
	case network.Plugin != spec.PluginRouted:
		return "check the network plugin, and that network policies let pods with the label " +
			"app.kubernetes.io/name=keelson-proof in kube-system reach each other"
	case way != state.Direct:
		return fmt.Sprintf("%s; let the hosts' firewalls forward %s; and on virtual machines, install ethtool, "+
			"with which Keelson turns off checksum offload", preflight.OpenVXLAN(way), pods)
	}
	return fmt.Sprintf("%s, or let packets from and to %s pass between the hosts: turn off a cloud's check of "+
		"source addresses, open the hosts' firewalls, and see whether a VPN's `ip rule` takes them",
		preflight.UseVXLAN, pods)
}

func (o *Outcome) failNetwork(cluster *spec.Cluster, stage Stage, err error, peer string) {
	pods, family := cluster.Network.PodCIDR.IPv4, ""
	if stage == ReachIPv6 {
		pods, family = cluster.Network.PodCIDR.IPv6, " over IPv6"
	}
	switch {
	case errors.Is(err, machine.ErrPodUnreachable):
		o.fail(stage, unreachableRemedy(cluster.Network, pods, o.way), "its pods cannot reach those of %s%s",
			peer, family)
	case errors.Is(err, machine.ErrPacketTooLarge):
		o.fail(stage, "lower the hosts' MTU to what the network between them carries",
			"small packets pass between its pods and those of %s%s, and packets of full size do not", peer, family)
	case errors.Is(err, machine.ErrNoService) && stage == ServiceIPv6:
		o.fail(stage, "see whether kube-proxy, or what replaces it, serves IPv6 there, and that ip6tables forwards "+
			cluster.Network.PodCIDR.IPv6.String(), "its pods cannot reach the Service kube-dns at %s",
			cluster.Network.DNSAddresses()[1])
	case errors.Is(err, machine.ErrNoService):
		remedy := "see `journalctl -u kube-proxy` there, and let pods reach port 6443 of the control-plane hosts"
		if !*cluster.Network.KubeProxy {
			remedy = "remove network.kubeProxy: false, or bring an add-on that replaces kube-proxy"
		}
		o.fail(Service, remedy, "its pods cannot reach the Service kubernetes at %s",
			cluster.Network.APIServiceAddress())
	case errors.Is(err, machine.ErrNoName):
		o.fail(Name, "see whether CoreDNS runs, with `kubectl -n kube-system describe pods -l k8s-app=kube-dns`, "+
			"check the kubelet's clusterDNS, and let UDP pass between pods",
			"its pods cannot look up %s", serviceName(cluster))
	default:
		o.fail(unfinished, "try again", "its pods' network could not be tried: %v", err)
	}
}
