package cni

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"keelson.dev/keelson/spec"
)

func (c *commit) checkCilium(a agent) error {
	// An init container reads this one through the API, so no volume names it.
	config := c.configMap(a, "cilium-config")
	if config == nil {
		return nil
	}
	services := c.checkCiliumServices(a, config)
	// With portmap, Cilium is still the first plugin of the chain. A configuration of the user's own may be any chain.
	chained := !slices.Contains([]string{"", "none", "portmap"}, config["cni-chaining-mode"])
	if chained || config["custom-cni-conf"] == "true" || config["read-cni-conf"] != "" {
		return services
	}
	return cmp.Or(c.checkAlone("Cilium"), c.checkCiliumPool(config), services)
}

// checkCiliumPool lets the default, 10.0.0.0/8, pass where it takes in the pod CIDR and no host is in the way.
func (c *commit) checkCiliumPool(config map[string]string) error {
	var pools []netip.Prefix
	for text := range strings.FieldsSeq(strings.ReplaceAll(config["cluster-pool-ipv4-cidr"], ",", " ")) {
		if pool, err := netip.ParsePrefix(text); err == nil && pool.Addr().Is4() {
			pools = append(pools, pool.Masked())
		}
	}
	if config["ipam"] == "kubernetes" {
		return c.checkNodeCIDRs("Cilium, with ipam.mode: kubernetes,")
	}
	if config["ipam"] != "cluster-pool" || len(pools) == 0 {
		return nil
	}
	const remedy = "set the chart's ipam.mode to kubernetes, which takes each Node's pod CIDR"
	pods := c.cluster.Network.PodCIDR.IPv4
	if pods.IsValid() && !slices.ContainsFunc(pools, pods.Overlaps) {
		return fmt.Errorf("the cluster pool of Cilium is %s, and network.podCIDR is %s; %s", pools[0], pods, remedy)
	}
	mask, err := strconv.Atoi(config["cluster-pool-ipv4-mask-size"])
	if err != nil || mask < 1 || mask > 32 {
		mask = 24
	}
	// Nodes get their blocks from the start of the first pool.
	nodes := uint32(0)
	for _, host := range c.cluster.Hosts {
		if spec.IsNode(host.Roles) {
			nodes++
		}
	}
	for _, host := range c.cluster.Hosts {
		address := host.InternalAddress
		if pools[0].Contains(address) && (number(address)-number(pools[0].Addr()))>>(32-mask) < nodes {
			return fmt.Errorf("the cluster pool of Cilium is %s, so pods would get addresses such as %s, "+
				"which is %s's; %s", pools[0], address, host.Name, remedy)
		}
	}
	return nil
}

func number(address netip.Addr) uint32 { return binary.BigEndian.Uint32(address.AsSlice()) }

// checkCiliumServices is for a cluster in which nothing else serves Services. Beside kube-proxy, any setting works.
func (c *commit) checkCiliumServices(a agent, config map[string]string) error {
	otherProxy := slices.ContainsFunc(c.agents, func(other agent) bool {
		name := other.container.Name
		return name == "kube-proxy" || name == "kube-router" && !other.turnsOff("--run-service-proxy")
	})
	if *c.cluster.Network.KubeProxy || otherProxy || !c.complete {
		return nil
	}
	// Older releases can replace it piece by piece.
	if mode := config["kube-proxy-replacement"]; mode == "false" && config["enable-node-port"] != "true" {
		return errors.New("network.kubeProxy is false, and Cilium does not replace kube-proxy; " +
			"set the chart's kubeProxyReplacement to true, or take network.kubeProxy out")
	}
	host, known := c.env(a, "KUBERNETES_SERVICE_HOST")
	given := slices.ContainsFunc(a.container.Env, func(variable corev1.EnvVar) bool {
		// With k8sServiceHost: auto, a chart that is rendered with no cluster leaves the value empty.
		return variable.Name == "KUBERNETES_SERVICE_HOST"
	})
	if given || host != "" || !known ||
		config["k8s-api-server"]+config["k8s-api-server-urls"]+config["k8s-kubeconfig-path"] != "" {
		return nil
	}
	return errors.New("network.kubeProxy is false, so Cilium cannot reach the API through its Service to start; " +
		"set the chart's k8sServiceHost to 127.0.0.1 and k8sServicePort to 6445")
}
