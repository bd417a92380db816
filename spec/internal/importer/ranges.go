package importer

import (
	"cmp"
	"net/netip"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// ranges are the pods' or the Services' addresses, as the source gives them.
type ranges struct {
	origin *source.Value
	// text has one range, or one of each family with a comma between.
	text string
}

func rangesOf(given *source.Value, otherwise string) ranges {
	return ranges{given, cmp.Or(given.Text(), otherwise)}
}

// with adds the IPv6 range of an installer that has a key of its own for that.
func (r ranges) with(ipv6 *source.Value, otherwise string) ranges {
	r.text += "," + cmp.Or(ipv6.Text(), otherwise)
	return r
}

// families is not ok for what is not an IPv4 range, with at most one other beside it. That is Parse's to refuse.
func (r ranges) families() (ipv4, ipv6 netip.Prefix, ok bool) {
	for part := range strings.SplitSeq(r.text, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
		family := &ipv6
		if prefix.Addr().Is4() {
			family = &ipv4
		}
		if err != nil || family.IsValid() {
			return ipv4, ipv6, false
		}
		*family = prefix.Masked()
	}
	return ipv4, ipv6, ipv4.IsValid()
}

// setRanges returns the Services' IPv4 range.
func (c *cluster) setRanges(pods, services ranges) netip.Prefix {
	_, podsIPv6, _ := pods.families()
	servicesIPv4, servicesIPv6, _ := services.families()
	dualStack := podsIPv6.IsValid() && servicesIPv6.IsValid()
	c.network.Set("podCIDR", pods.draft(dualStack))
	c.setNodeMask()
	c.network.Set("serviceCIDR", services.draft(dualStack))
	return servicesIPv4
}

func (r ranges) draft(dualStack bool) *draft.Node {
	ipv4, ipv6, ok := r.families()
	if !ok {
		return draft.Text(r.text, r.origin)
	}
	if dualStack {
		if first, _, _ := strings.Cut(r.text, ","); strings.Contains(first, ":") {
			r.origin.Note("IPv4 becomes the first family", "have each Service that needs IPv6 ask for it")
		}
		return draft.List(r.origin).Add(draft.Text(ipv4.String(), r.origin)).Add(draft.Text(ipv6.String(), r.origin))
	}
	if ipv6.IsValid() {
		r.origin.Note("only the IPv4 range is carried", "dual stack needs an IPv6 range for both pods and Services")
	}
	return draft.Text(ipv4.String(), r.origin)
}

// setNodeMask carries the size of each Node's pod CIDR, which installers leave to the controller manager's flags.
func (c *cluster) setNodeMask() {
	var size *source.Value
	flags := c.flagsOf(controllerManager)
	for _, name := range []string{"node-cidr-mask-size", "node-cidr-mask-size-ipv4"} {
		if given, set := flags.flags[name]; set && len(given.origin.Items()) > 0 {
			size = flags.override(name, cmp.Or(size, given.origin.Items()[0]))
		}
	}
	if size != nil {
		c.network.Set("nodeMaskSize", draft.Number(size.Int(), size).Optional())
	}
}

func nthAddress(services netip.Prefix, nth int) netip.Addr {
	address := services.Addr()
	for range nth {
		address = address.Next()
	}
	return address
}

// setDNSAddress leaves out the tenth address of the Service CIDR, which is Keelson's choice too.
func (c *cluster) setDNSAddress(given *source.Value, services netip.Prefix) {
	if given.Text() != nthAddress(services, 10).String() {
		c.network.Set("dnsAddress", draft.Copy(given).Optional())
	}
}
