package guard

import (
	"net/netip"

	"keelson.dev/keelson/spec"
)

// floatingAddress keeps an address from passing between a host and api.virtualIP in one commit: the new owner comes
// before the old one goes.
func floatingAddress(c Change) (objections []Objection) {
	const guard = "floating-address"
	has := func(entry spec.Host, address netip.Addr) bool {
		return address.IsValid() && (entry.InternalAddress == address || entry.Address == address.String())
	}
	wanted := c.Target.API.VirtualIP
	for _, h := range c.Hosts {
		name := h.Entry.Name
		if h.Record.Claimed && !h.Silent && has(h.Record.Entry, wanted) {
			objections = append(objections, refuse(guard, []string{name},
				"api.virtualIP becomes %s, which %s still has. Remove that host first, and free its address; then add "+
					"api.virtualIP with another commit.", wanted, name)...)
		}
		for _, held := range []netip.Addr{c.State.Cluster.VirtualIP, c.State.Accepted.Spec.API.VirtualIP} {
			if h.Wanted != nil && !h.Record.Claimed && has(h.Entry, held) {
				objections = append(objections, refuse(guard, []string{name},
					"%s is added at %s, which a control-plane host may still hold as the floating address. Change or "+
						"remove api.virtualIP first, and add the host with another commit.", name, held)...)
				break
			}
		}
	}
	return objections
}
