package guard

import (
	"slices"
	"strconv"

	"keelson.dev/keelson/spec"
)

func immutable(c Change) (objections []Objection) {
	was, is := c.State.Accepted.Spec, c.Target
	wasDNS := was.Network.DNSAddress()
	if was.Network.ServiceCIDR != is.Network.ServiceCIDR {
		// The range is refused, and the address only follows it.
		wasDNS = is.Network.DNSAddress()
	}
	for _, key := range []struct{ name, was, is, why string }{
		{"name", was.Name, is.Name, "This may be another cluster's file"},
		{
			"network.podCIDR",
			was.Network.PodCIDR.String(),
			is.Network.PodCIDR.String(),
			"Every pod and Node has an address from it",
		},
		{
			"network.nodeMaskSize",
			strconv.Itoa(was.Network.NodeBits()),
			strconv.Itoa(is.Network.NodeBits()),
			"Every Node has a pod CIDR of that size",
		},
		{
			"network.serviceCIDR",
			was.Network.ServiceCIDR.String(),
			is.Network.ServiceCIDR.String(),
			"Every Service has an address from it",
		},
		{
			"network.allocateNodeCIDRs",
			strconv.FormatBool(was.Network.AllocatesNodeCIDRs()),
			strconv.FormatBool(is.Network.AllocatesNodeCIDRs()),
			"The network plugin was set up for it",
		},
		{"network.dnsAddress", wasDNS.String(), is.Network.DNSAddress().String(), "Running pods ask DNS there"},
		{"network.dnsDomain", was.Network.DNSDomain, is.Network.DNSDomain, "Running pods and their tokens carry it"},
		{"coredns.serviceName", dnsService(was, is), dnsService(is, was), "The Service holds the address of DNS"},
		{"dataDirs.etcd", was.DataDirs.Etcd, is.DataDirs.Etcd, "etcd would not find its data"},
		{"dataDirs.kubelet", was.DataDirs.Kubelet, is.DataDirs.Kubelet, "Running pods have their volumes there"},
		{
			"dataDirs.containerd", was.DataDirs.Containerd, is.DataDirs.Containerd,
			"Running containers have their files there",
		},
	} {
		if key.was != key.is {
			objections = append(objections, refuse("immutable", []string{key.name},
				"%s changes from %q to %q. %s, so it cannot change after creation. Put it back, "+
					"or create a new cluster with its own state.", key.name, key.was, key.is, key.why)...)
		}
	}
	return objections
}

// dnsService is empty unless both files have the built-in DNS.
func dnsService(cluster, other *spec.Cluster) string {
	if cluster.Network.DNS == spec.DNSNone || other.Network.DNS == spec.DNSNone {
		return ""
	}
	return cluster.CoreDNS.Service()
}

func reimageHook(c Change) []Objection {
	var hosts []string
	for _, h := range c.Hosts {
		hooked := slices.ContainsFunc(c.Target.Hooks, func(hook spec.Hook) bool {
			return hook.Matches(spec.Reimage, h.Wanted)
		})
		if h.reimaged() && !hooked {
			hosts = append(hosts, h.Entry.Name)
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	return refuse("reimage-hook", hosts,
		"The image of %s changes, and no hook has `when: reimage` for it. The host would be drained and never come "+
			"back new. Add the hook, or put the image back.", List(hosts))
}
