package addon

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation"

	"keelson.dev/keelson/spec"
)

// The names of the built-in add-ons.
const (
	Keelson = "keelson"
	CoreDNS = "coredns"
)

// Builtin reports whether the object is one of Keelson's own.
func (o Object) Builtin() bool { return o.Addon == Keelson || o.Addon == CoreDNS }

//go:embed builtin/*.yaml
var templates embed.FS

// DNSAddress is the cluster DNS Service's address, the tenth of the Service CIDR.
func DNSAddress(serviceCIDR netip.Prefix) netip.Addr {
	address := serviceCIDR.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// Builtin returns the objects that Keelson itself keeps in a cluster.
func Builtin(cluster *spec.Cluster) ([]Object, error) {
	names := []string{Keelson}
	network := cluster.Network
	if network.DNS == spec.DNSCoreDNS {
		// The Corefile has no quoting that would make any text safe.
		if len(validation.IsDNS1123Subdomain(network.DNSDomain)) > 0 {
			return nil, fmt.Errorf("network.dnsDomain %q is not a domain name", network.DNSDomain)
		}
		if !network.ServiceCIDR.Contains(DNSAddress(network.ServiceCIDR)) {
			return nil, fmt.Errorf("network.serviceCIDR %s has no tenth address for cluster DNS; use a larger range",
				network.ServiceCIDR)
		}
		names = append(names, CoreDNS)
	}
	var all []Sourced
	for _, name := range names {
		objects, err := render(name, cluster)
		if err != nil {
			return nil, fmt.Errorf("add-on %s: %w", name, err)
		}
		for _, object := range objects {
			object.Addon = name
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
	var text bytes.Buffer
	err = parsed.Execute(&text, struct{ Image, Domain, Address string }{
		cluster.Images.CoreDNS, cluster.Network.DNSDomain, DNSAddress(cluster.Network.ServiceCIDR).String(),
	})
	if err != nil {
		return nil, err
	}
	return Parse(text.Bytes())
}
