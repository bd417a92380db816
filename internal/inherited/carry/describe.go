// Package carry says as a cluster file what a running cluster does, lists what such a file cannot say, and finds
// where another file says something else. It does no I/O, and puts no secret into the file.
package carry

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// Description is a running cluster as a cluster file.
type Description struct {
	// Spec has only the keys that need to be given. Parse may still refuse it.
	Spec *spec.Cluster
	// Secrets are the variables that it reads.
	Secrets []Secret
	// RangeProblem says why the cluster's address ranges cannot be written.
	RangeProblem string

	seen *inherited.Inspection
}

// Describe needs an inspection in which the API has answered. The file takes its logins from the hosts' entries.
func Describe(seen *inherited.Inspection) *Description {
	server := seen.Running(spec.ComponentAPIServer)[0]
	d := &Description{seen: seen, Spec: &spec.Cluster{
		APIVersion: spec.APIVersion, Kind: spec.Kind, Name: clusterName(seen.API.ClusterName), SSH: server.Entry.SSH,
		Kubernetes: spec.Kubernetes{Version: server.Components[spec.ComponentAPIServer].Version},
	}}
	if members := seen.Etcd.Members; len(members) > 0 {
		d.Spec.Etcd.Version = members[0].Version
	}
	d.describeRanges(server)
	for _, host := range seen.Hosts {
		d.Spec.Hosts = append(d.Spec.Hosts, d.entryOf(host))
	}
	d.describeDNS(server)
	d.describeHosts()
	d.describeAPI()
	c := &carrier{cluster: d.Spec.WithDefaults()}
	for _, name := range components() {
		d.describeComponent(c, name)
	}
	d.Secrets = c.secrets
	return d
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func clusterName(old string) string {
	name := notInName.ReplaceAllString(strings.ToLower(old), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 63)], "-"), "main")
}

// unlessUsual leaves a key out that has its default.
func unlessUsual[T comparable](value, usual T) (kept T) {
	if value != usual {
		kept = value
	}
	return kept
}

func (d *Description) describeRanges(server inherited.Host) {
	network := &d.Spec.Network
	network.Plugin = spec.PluginNone
	read := func(what, text string) (ranges spec.Ranges) {
		ranges, err := spec.ParseRanges(text)
		if err != nil && text != "" {
			d.RangeProblem = "the " + what + " is " + text + ": " + err.Error()
		}
		return spec.Ranges{IPv4: ranges.IPv4.Masked(), IPv6: ranges.IPv6.Masked()}
	}
	// This default is the API server's own.
	network.ServiceCIDR = read("Service CIDR",
		cmp.Or(server.Components[spec.ComponentAPIServer].Flags.Get("service-cluster-ip-range"), "10.0.0.0/24"))
	manager := server.Components[spec.ComponentControllerManager].Flags
	pods := manager.Get("cluster-cidr")
	proxy, hasProxy := running(d.seen, server, spec.ComponentKubeProxy)
	if hasProxy {
		configured := unlessUsual(keySetting(proxy.config["clusterCIDR"]).text, "null")
		configured = cmp.Or(configured, proxy.flags.Get("cluster-cidr"))
		if pods != "" && configured != "" && read("pod CIDR", pods).IPv4 != read("pod CIDR", configured).IPv4 {
			d.RangeProblem = "kube-proxy takes " + configured + " for the pods' range and the controller manager " +
				pods + ", and Keelson has one range for both, so make them agree if you can"
		}
		pods = cmp.Or(pods, configured)
	} else {
		network.KubeProxy = new(false)
	}
	network.PodCIDR = read("pod CIDR", pods)
	if !manager.On("allocate-node-cidrs") {
		network.AllocateNodeCIDRs = new(false)
		return
	}
	size, _ := strconv.Atoi(cmp.Or(manager.Get("node-cidr-mask-size-ipv4"), manager.Get("node-cidr-mask-size")))
	network.NodeMaskSize = unlessUsual(size, spec.Network{}.NodeBits())
}

func (d *Description) describeDNS(server inherited.Host) {
	network, dns := &d.Spec.Network, d.seen.API.DNS
	domain := strings.TrimSuffix(cmp.Or(d.seen.Kubelet(server).ClusterDomain, dns.Domain), ".")
	network.DNSDomain = unlessUsual(strings.ToLower(domain), "cluster.local")
	network.DNSServiceAddress = unlessUsual(dns.Address, network.DNSAddress())
	if len(dns.Obstacles) > 0 {
		network.DNS = spec.DNSNone
		return
	}
	d.Spec.CoreDNS = dns.Keys
	d.Spec.Images.CoreDNS = unlessUsual(dns.Image, d.Spec.WithDefaults().Images.CoreDNS)
}

// describeHosts sets the keys that hold for all hosts, from the first that has each.
func (d *Description) describeHosts() {
	usual := d.Spec.WithDefaults()
	var dirs spec.DataDirs
	var pause string
	for _, host := range d.seen.Hosts {
		dirs.Etcd = cmp.Or(dirs.Etcd, host.EtcdDataDir())
		if host.Registers() {
			dirs.Kubelet = cmp.Or(dirs.Kubelet, host.KubeletDataDir())
			flags := host.Components[spec.ComponentKubelet].Flags
			pause = cmp.Or(pause, host.SandboxImage, flags.Get("pod-infra-container-image"))
		}
	}
	d.Spec.DataDirs.Etcd = unlessUsual(dirs.Etcd, usual.DataDirs.Etcd)
	d.Spec.DataDirs.Kubelet = unlessUsual(dirs.Kubelet, usual.DataDirs.Kubelet)
	d.Spec.Images.Pause = unlessUsual(pause, usual.Images.Pause)
}

func (d *Description) describeAPI() {
	api := &d.Spec.API
	if name, port := Endpoint(d.seen); name != "" && EndpointHost(d.seen) == "" {
		api.Endpoint, api.Port = name, unlessUsual(port, spec.APIServerPort)
	}
	for _, server := range d.seen.Running(spec.ComponentAPIServer) {
		api.ExtraNames = append(api.ExtraNames, LostNames(d.seen, d.Spec.WithDefaults(), server)...)
	}
	slices.Sort(api.ExtraNames)
}

// Endpoint is the name and port at which the old installer tells clients to reach the API, if it does.
func Endpoint(seen *inherited.Inspection) (name string, port int) {
	name, portText, err := net.SplitHostPort(seen.API.Endpoint)
	if err != nil {
		return strings.ToLower(seen.API.Endpoint), spec.APIServerPort
	}
	port, _ = strconv.Atoi(portText)
	return strings.ToLower(name), port
}

// EndpointHost names the control-plane host whose own name or address is the cluster's endpoint, if there is one.
func EndpointHost(seen *inherited.Inspection) string {
	name, _ := Endpoint(seen)
	for _, server := range seen.Running(spec.ComponentAPIServer) {
		if name != "" && slices.Contains(ownNames(seen, server), name) {
			return server.Entry.Name
		}
	}
	return ""
}

func ownNames(seen *inherited.Inspection, host inherited.Host) []string {
	return []string{host.Entry.Name, seen.Address(host).String()}
}

// LostNames lists the names that a host's API server answers to now, and would not with a cluster file.
func LostNames(seen *inherited.Inspection, cluster *spec.Cluster, server inherited.Host) []string {
	entry, _ := cluster.Host(server.Entry.Name)
	kept := slices.Concat(cluster.API.ExtraNames, []string{
		entry.Address, "localhost", "127.0.0.1", "kubernetes", "kubernetes.default", "kubernetes.default.svc",
		"kubernetes.default.svc." + cluster.Network.DNSDomain, cluster.Network.APIServiceAddress().String(),
		cluster.API.Endpoint, cluster.API.VirtualIP.String(),
	})
	// Some installers give every certificate all servers' names, though no client reaches one server by another's.
	for _, other := range cluster.Hosts {
		if other.Has(spec.RoleControlPlane) {
			kept = append(kept, other.Name, other.Address, other.InternalAddress.String())
		}
	}
	for _, other := range seen.Running(spec.ComponentAPIServer) {
		kept = append(kept, ownNames(seen, other)...)
	}
	return slices.DeleteFunc(server.ServedNames(), func(name string) bool { return slices.Contains(kept, name) })
}

// describeComponent gives the cluster what its hosts have in common, and each host the rest.
func (d *Description) describeComponent(c *carrier, name spec.ComponentName) {
	byHost := map[int]map[Name]string{}
	for i, host := range d.seen.Hosts {
		if s, runs := running(d.seen, host, name); runs {
			byHost[i] = c.carry(host, s)
		}
	}
	shared := d.inCommon(byHost)
	set := func(components *spec.Components, values map[Name]string) {
		if len(values) == 0 {
			return
		}
		if *components == nil {
			*components = spec.Components{}
		}
		(*components)[name] = asComponent(values)
	}
	set(&d.Spec.Components, shared)
	for i, values := range byHost {
		maps.DeleteFunc(values, func(setting Name, value string) bool { return shared[setting] == value })
		set(&d.Spec.Hosts[i].Components, values)
	}
}

var listensAt = regexp.MustCompile(`(?i)address$|^--listen-`)

// inCommon picks the settings that every host has, each with the value of most. A host can replace a value of the
// cluster's, but can take neither a setting away nor a key of a map.
func (d *Description) inCommon(byHost map[int]map[Name]string) map[Name]string {
	votes := map[Name]map[string]int{}
	for i, values := range byHost {
		address := d.seen.Address(d.seen.Hosts[i]).String()
		for name, value := range values {
			// These would be wrong on a host that joins later.
			if name == "providerID" || name == "--provider-id" ||
				listensAt.MatchString(string(name)) && strings.Contains(value, address) {
				continue
			}
			if votes[name] == nil {
				votes[name] = map[string]int{}
			}
			votes[name][value]++
		}
	}
	shared := map[Name]string{}
	for name, counts := range votes {
		total := 0
		for _, count := range counts {
			total += count
		}
		for value, count := range counts {
			merges := value[0] == '{' && name[0] != '/' && name[0] != '$'
			if count == len(byHost) || total == len(byHost) && 2*count > total && !merges {
				shared[name] = value
			}
		}
	}
	return shared
}
