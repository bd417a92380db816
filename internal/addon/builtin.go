package addon

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation"

	"keelson.dev/keelson/spec"
)

// The names of the built-in add-ons.
const (
	Keelson = "keelson"
	CoreDNS = "coredns"
)

// clusterInfo is the one built-in object that an add-on may replace.
const clusterInfo = "cluster-info"

// Builtin reports whether the object is one of Keelson's own.
func (o Object) Builtin() bool { return o.Addon == Keelson || o.Addon == CoreDNS }

// ReplacesInstallers reports whether it is a built-in object that other installers have too.
func (o Object) ReplacesInstallers() bool {
	return o.Addon == CoreDNS || o.Addon == Keelson && o.Name == clusterInfo
}

//go:embed builtin/*.yaml
var templates embed.FS

// Builtin returns the objects that Keelson itself keeps in a cluster, beside those of the commit's add-ons.
func Builtin(cluster *spec.Cluster, addons ...Object) ([]Object, error) {
	type file struct{ name, addon string }
	files := []file{{Keelson, Keelson}}
	isClusterInfo := func(o Object) bool { return o.ObjectID == identify("", "ConfigMap", "kube-public", clusterInfo) }
	if !slices.ContainsFunc(addons, isClusterInfo) {
		files = append(files, file{clusterInfo, Keelson})
	}
	network := cluster.Network
	if network.DNS == spec.DNSCoreDNS {
		// The Corefile has no quoting that would make any text safe.
		if len(validation.IsDNS1123Subdomain(network.DNSDomain)) > 0 {
			return nil, fmt.Errorf("network.dnsDomain %q is not a domain name", network.DNSDomain)
		}
		if !network.ServiceCIDR.Contains(network.DNSAddress()) {
			return nil, fmt.Errorf("network.serviceCIDR %s has no tenth address for cluster DNS; use a larger range",
				network.ServiceCIDR)
		}
		files = append(files, file{CoreDNS, CoreDNS})
	}
	var all []Sourced
	for _, file := range files {
		objects, err := render(file.name, cluster)
		if err != nil {
			return nil, fmt.Errorf("add-on %s: %w", file.addon, err)
		}
		for _, object := range objects {
			object.Addon = file.addon
			all = append(all, Sourced{Object: object})
		}
	}
	return Arrange(all)
}

func render(name string, cluster *spec.Cluster) ([]Object, error) {
	quote := func(text string) (string, error) {
		quoted, err := json.Marshal(text)
		return string(quoted), err
	}
	parsed, err := template.New(name+".yaml").Funcs(template.FuncMap{"quote": quote}).ParseFS(templates,
		"builtin/"+name+".yaml")
	if err != nil {
		return nil, err
	}
	forwarding, err := forwardingOf(cluster)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, struct {
		Image, Domain, Address, Server string
		DNS                            spec.CoreDNS
		Bind                           string
		Addresses                      []netip.Addr
		Spread                         bool
		Forwarding                     dnsForwarding
	}{
		cluster.Images.CoreDNS, cluster.Network.DNSDomain, cluster.Network.DNSAddress().String(), serverURL(cluster),
		cluster.CoreDNS, dnsBind(cluster.Network), cluster.Network.DNSAddresses(), untaintedNodes(cluster) > 1,
		forwarding,
	})
	if err != nil {
		return nil, err
	}
	return Parse(text.Bytes())
}

// dnsBind is where CoreDNS listens. A pod is told its two addresses as one word, so with two it takes its interface.
func dnsBind(network spec.Network) string {
	if network.DualStack() {
		return "eth0"
	}
	return "{$POD_IP}"
}

// untaintedNodes counts those that the cluster file does not keep CoreDNS from.
func untaintedNodes(cluster *spec.Cluster) (count int) {
	repels := func(taint spec.Taint) bool { return taint.Effect != spec.PreferNoSchedule }
	for _, host := range cluster.Hosts {
		if spec.IsNode(host.Roles) && !slices.ContainsFunc(host.Taints, repels) {
			count++
		}
	}
	return count
}

// serverURL falls back on each Node's own balancer, which outlives any one API server.
func serverURL(cluster *spec.Cluster) string {
	host, port := cluster.API.Endpoint, cluster.API.Port
	if address := cluster.API.VirtualIP; host == "" && address.IsValid() {
		host, port = address.String(), spec.APIServerPort
	}
	if host == "" {
		host, port = "127.0.0.1", spec.LocalProxyPort
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(port))
}
