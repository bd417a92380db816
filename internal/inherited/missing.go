package inherited

import (
	"maps"
	"net/netip"
	"net/url"
	"slices"

	"keelson.dev/keelson/spec"
)

// Machine is one of the cluster's that an inspection has heard of, and has no host for.
type Machine struct {
	// Node is empty for an etcd host that is no Node.
	Node string
	// Address is the one that the cluster uses. It may be a name.
	Address string
}

// Missing lists the Nodes, the etcd members and the API servers' etcd endpoints that are on none of the hosts.
func (i *Inspection) Missing() (missing []Machine) {
	known, nodes := map[string]bool{"": true, "localhost": true}, map[string]bool{}
	for _, host := range i.Hosts {
		// A host that cannot be read has only its entry's name.
		nodes[host.Entry.Name] = true
		if host.Registers() {
			nodes[host.NodeName()] = true
		}
		known[host.Entry.Name], known[host.Entry.Address], known[host.Entry.InternalAddress.String()] = true, true, true
		for _, address := range host.Addresses {
			known[address.String()] = true
		}
		for _, name := range urlHosts(host.Components[spec.ComponentEtcd].Flags, "advertise-client-urls") {
			known[name] = true
		}
	}
	if i.API != nil {
		for _, name := range slices.Sorted(maps.Keys(i.API.Nodes)) {
			machine := Machine{Node: name, Address: name}
			if address := i.API.Nodes[name].Address; address.IsValid() {
				machine.Address = address.String()
			}
			if !nodes[name] {
				missing = append(missing, machine)
			}
			known[name], known[machine.Address] = true, true
		}
	}
	var endpoints []string
	for _, member := range i.Etcd.Members {
		endpoints = append(endpoints, urlHost(member.PeerURL))
	}
	for _, server := range i.Running(spec.ComponentAPIServer) {
		endpoints = append(endpoints, urlHosts(server.Components[spec.ComponentAPIServer].Flags, "etcd-servers")...)
	}
	for _, endpoint := range endpoints {
		if address, _ := netip.ParseAddr(endpoint); !known[endpoint] && !address.IsLoopback() {
			known[endpoint] = true
			missing = append(missing, Machine{Address: endpoint})
		}
	}
	return missing
}

// EtcdAddresses lists where the hosts' members say that they are.
func (i *Inspection) EtcdAddresses() (addresses []netip.Addr) {
	for _, host := range i.Running(spec.ComponentEtcd) {
		flags := host.Components[spec.ComponentEtcd].Flags
		names := urlHosts(flags, "initial-advertise-peer-urls", "advertise-client-urls", "listen-peer-urls")
		for _, name := range names {
			if address, _ := netip.ParseAddr(name); slices.Contains(host.Addresses, address) {
				addresses = append(addresses, address)
				break
			}
		}
	}
	return addresses
}

func urlHosts(flags Flags, names ...string) (hosts []string) {
	for _, name := range names {
		for _, text := range flags.List(name) {
			hosts = append(hosts, urlHost(text))
		}
	}
	return hosts
}

func urlHost(text string) string {
	parsed, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}
