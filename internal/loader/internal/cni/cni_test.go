package cni

import (
	"fmt"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// daemon runs one container, and mounts the ConfigMap of that name, which has the data.
func daemon(container, fields, config, data string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s}, spec: {template: {spec: {
  containers: [{name: %[1]s, %s}], volumes: [{name: a, configMap: {name: %s}}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[3]s}, data: {%s}}
`, container, fields, config, data)
}

func flannel(network string) string {
	return daemon("kube-flannel", "args: [--kube-subnet-mgr]", "f", `net-conf.json: '{"Network": "`+network+`"}'`)
}

func calico(env string) string {
	return daemon("calico-node", "envFrom: [{configMapRef: {name: absent, optional: true}}], env: ["+env+"]",
		"c", "backend: none, pool: 172.16.0.0/16")
}

func cilium(data string) string { return daemon("cilium-agent", "", "cilium-config", data) }

func ipPool(fields string) string {
	return "---\n{apiVersion: crd.projectcalico.org/v1, kind: IPPool, metadata: {name: p}, spec: {" + fields + "}}\n"
}

func operator(fields string) string {
	return "---\n{apiVersion: operator.tigera.io/v1, kind: Installation, metadata: {name: default}, spec: {" +
		fields + "}}\n"
}

func check(network, manifests string, unseen ...addon.Unseen) error {
	cluster := expect.Must(spec.ParseGiven("cluster.yaml", []byte(`{apiVersion: keelson.dev/v1, kind: Cluster,
name: a, kubernetes: {version: 1.34.3}, network: {`+network+`},
hosts: [{name: a, address: 10.64.0.9, roles: [etcd, controlplane, worker]}]}`)))
	objects := expect.Must(addon.Parse([]byte(manifests)))
	return Check(cluster.WithDefaults(), addon.Content{Objects: objects, Unseen: unseen})
}

func TestPluginsAgainstTheClusterFile(t *testing.T) {
	const (
		routed, none = "", "plugin: none"
		other        = "plugin: none, podCIDR: 172.20.0.0/16"
		noProxy      = "plugin: none, kubeProxy: false"
		twoPlugins   = "network.plugin: none"
		named        = "{name: CALICO_IPV4POOL_CIDR, value: 10.244.0.0/16}"
		clusterPool  = "ipam: cluster-pool, cluster-pool-ipv4-cidr: "
		replaces     = "kube-proxy-replacement: 'true'"
	)
	from := func(name, key string) string {
		return "{name: " + name + ", valueFrom: {configMapKeyRef: {name: c, key: " + key + "}}}"
	}
	policyOnly := calico(from("CALICO_NETWORKING_BACKEND", "backend"))
	for name, c := range map[string]struct{ network, manifests, want string }{
		"Flannel":                 {none, flannel("10.244.0.0/16"), ""},
		"Flannel, wider":          {none, flannel("10.0.0.0/8"), ""},
		"Flannel elsewhere":       {other, flannel("10.244.0.0/16"), "podCidr, to 172.20.0.0/16"},
		"Flannel beside routed":   {routed, flannel("10.244.0.0/16"), twoPlugins},
		"Canal beside routed":     {routed, policyOnly + flannel(""), twoPlugins},
		"Calico as published":     {none, calico("{name: IP, value: autodetect}"), named},
		"Calico, left empty":      {none, calico("{name: CALICO_IPV4POOL_CIDR, value: ''}"), named},
		"Calico in its default":   {none + ", podCIDR: 192.168.0.0/16", calico(""), ""},
		"Calico, named":           {none, calico(named), ""},
		"Calico elsewhere":        {other, calico(named), "is 10.244.0.0/16, and network.podCIDR is 172.20"},
		"Calico by ConfigMap":     {none, calico(from("CALICO_IPV4POOL_CIDR", "pool")), "is 172.16.0.0/16"},
		"Calico, out of sight":    {none, calico(from("CALICO_IPV4POOL_CIDR", "absent")), ""},
		"Calico, none wanted":     {none, calico("{name: NO_DEFAULT_POOLS, value: 'true'}"), ""},
		"Calico beside routed":    {routed, calico(named), twoPlugins},
		"Calico, only policies":   {routed, policyOnly, ""},
		"an IPPool":               {none, calico("") + ipPool("cidr: 10.244.0.0/17"), ""},
		"an IPPool elsewhere":     {none, calico("") + ipPool("cidr: 172.16.0.0/16"), "cidr of IPPool p"},
		"a second IPPool":         {none, calico(named) + ipPool("cidr: 172.16.0.0/16"), ""},
		"a balancer's IPPool":     {none, calico("") + ipPool("cidr: 172.16.0.0/16, allowedUses: [LoadBalancer]"), ""},
		"the operator":            {none, operator("calicoNetwork: {ipPools: [{cidr: 10.244.0.0/16}]}"), ""},
		"the operator elsewhere":  {none, operator("calicoNetwork: {ipPools: [{cidr: 192.168.0.0/16}]}"), "ipPools"},
		"the operator's default":  {none, operator(""), "names no pool"},
		"the operator, no pools":  {none, operator("calicoNetwork: {ipPools: []}"), ""},
		"the operator and routed": {routed, operator(""), twoPlugins},
		"the operator's policies": {
			routed, operator("cni: {ipam: {type: HostLocal}}, calicoNetwork: {bgp: Disabled}"), "",
		},
		"Cilium as published":   {none, cilium(clusterPool + "10.0.0.0/8"), ""},
		"Cilium elsewhere":      {other, cilium(clusterPool + "10.0.0.0/8"), "ipam.mode"},
		"Cilium over a host":    {none, cilium(clusterPool + "10.64.0.0/10 10.244.0.0/16"), "10.64.0.9"},
		"Cilium by Nodes":       {other, cilium("ipam: kubernetes"), ""},
		"Cilium beside routed":  {routed, cilium("cni-chaining-mode: portmap"), twoPlugins},
		"Cilium, chained":       {routed, cilium("cni-chaining-mode: generic-veth"), ""},
		"Cilium and kube-proxy": {none, cilium(replaces), ""},
		"no proxy at all":       {noProxy, cilium("kube-proxy-replacement: 'false'"), "kubeProxyReplacement"},
		"a proxy of one's own": {
			noProxy, cilium("kube-proxy-replacement: 'false'") + daemon("kube-proxy", "", "p", ""), "",
		},
		"no way to the API": {noProxy, cilium(replaces), "k8sServiceHost"},
		"a way to the API": {
			noProxy, daemon("cilium-agent", "env: [{name: KUBERNETES_SERVICE_HOST}]", "cilium-config", replaces), "",
		},
		"Weave":                  {routed, daemon("weave", "", "w", ""), twoPlugins},
		"kube-router":            {routed, daemon("kube-router", "args: [--run-firewall=true]", "k", ""), twoPlugins},
		"kube-router's firewall": {routed, daemon("kube-router", "args: [--run-router=false]", "k", ""), ""},
		"Antrea":                 {routed, daemon("antrea-agent", "", "a", "antrea-agent.conf: ''"), twoPlugins},
		"Antrea's policies": {
			routed, daemon("antrea-agent", "", "a", "antrea-agent.conf: 'trafficEncapMode: networkPolicyOnly'"), "",
		},
	} {
		err := check(c.network, c.manifests)
		if (err != nil) != (c.want != "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAPrefixChangesWhichVariablesAConfigMapGives(t *testing.T) {
	from := func(prefix, data string) error {
		return check("plugin: none", daemon("calico-node", "env: [{name: NO_DEFAULT_POOLS, value: 'false'}], "+
			"envFrom: [{prefix: "+prefix+", configMapRef: {name: c}}]", "c", data))
	}
	expect.OK(t, from("CALICO_", "IPV4POOL_CIDR: 10.244.0.0/16"))
	expect.Error(t, from("FELIX_", "CALICO_IPV4POOL_CIDR: 10.244.0.0/16"), "names no pool")
}

func TestAPoolMayBeAmongWhatIsUnseen(t *testing.T) {
	expect.OK(t, check("plugin: none", operator(""), addon.Unseen{Addon: "pools"}))
}

func TestPluginsWhereNodesGetNoPodCIDR(t *testing.T) {
	const network = "plugin: none, allocateNodeCIDRs: false"
	expect.OK(t, check(network, calico("")))
	expect.OK(t, check(network, cilium("ipam: cluster-pool, cluster-pool-ipv4-cidr: 172.16.0.0/12")))
	expect.Error(t, check(network, cilium("ipam: kubernetes")), "needs each Node's pod CIDR")
	expect.Error(t, check(network, flannel("10.244.0.0/16")), "needs each Node's pod CIDR")
}
