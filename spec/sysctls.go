package spec

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Sysctls are kernel parameters. Parse gives each the name and the spacing with which sysctl prints it.
type Sysctls map[string]string

const maxSysctlValue = 1024

var (
	// No part starts with a dot, so none leads out of /proc/sys.
	sysctlPathSyntax = regexp.MustCompile(`^[a-z]\w*(/\w[-\w.:@+]*)+$`)
	numbers          = regexp.MustCompile(`^[-+\d\s]+$`)
	swapSeparators   = strings.NewReplacer(".", "/", "/", ".")
)

// SysctlPath is where a parameter stands below /proc/sys. A dot in an interface's name is a slash in the parameter's.
func SysctlPath(name string) string { return swapSeparators.Replace(name) }

// sysctlName reads a name as sysctl.d does: one whose first separator is a slash is a path.
func sysctlName(written string) string {
	if i := strings.IndexAny(written, "./"); i >= 0 && written[i] == '/' {
		return swapSeparators.Replace(written)
	}
	return written
}

func sysctlValue(written string) string {
	if numbers.MatchString(written) {
		return strings.Join(strings.Fields(written), " ")
	}
	return strings.TrimSpace(written)
}

func (s Sysctls) canonical() Sysctls {
	if len(s) == 0 {
		return nil
	}
	result := make(Sysctls, len(s))
	for name, value := range s {
		result[sysctlName(name)] = sysctlValue(value)
	}
	return result
}

// ownedSysctl is a parameter that a Node's own software sets, and would set again.
type ownedSysctl struct {
	// owner is empty for Keelson itself.
	owner ComponentName
	// value is the only one that the file may give. Without one, it may give none.
	value string
	// setting is the owner's that chooses the value. Where release has the value off, the owner leaves it alone.
	setting, release settingName
	off              string
}

func ownerOfSysctl(name string) (ownedSysctl, bool) {
	conntrack := func(setting, release settingName, off string) (ownedSysctl, bool) {
		return ownedSysctl{ComponentKubeProxy, "", "conntrack." + setting, "conntrack." + release, off}, true
	}
	switch name {
	case "net.ipv4.ip_forward", "net.ipv4.conf.all.forwarding", "net.ipv4.conf.default.forwarding",
		"net.bridge.bridge-nf-call-iptables":
		return ownedSysctl{value: "1"}, true
	case "vm.overcommit_memory", "kernel.panic_on_oops":
		return ownedSysctl{owner: ComponentKubelet, value: "1"}, true
	case "vm.panic_on_oom":
		return ownedSysctl{owner: ComponentKubelet, value: "0"}, true
	case "kernel.panic":
		return ownedSysctl{owner: ComponentKubelet, value: "10"}, true
	case "kernel.keys.root_maxkeys":
		return ownedSysctl{owner: ComponentKubelet, value: "1000000"}, true
	case "kernel.keys.root_maxbytes":
		return ownedSysctl{owner: ComponentKubelet, value: "25000000"}, true
	case "net.ipv4.conf.all.route_localnet":
		const setting = "iptables.localhostNodePorts"
		return ownedSysctl{ComponentKubeProxy, "", setting, setting, "false"}, true
	case "net.netfilter.nf_conntrack_max", "net.nf_conntrack_max":
		return conntrack("min", "maxPerCore", "0")
	case "net.netfilter.nf_conntrack_tcp_timeout_established":
		return conntrack("tcpEstablishedTimeout", "tcpEstablishedTimeout", "0s")
	case "net.netfilter.nf_conntrack_tcp_timeout_close_wait":
		return conntrack("tcpCloseWaitTimeout", "tcpCloseWaitTimeout", "0s")
	}
	return ownedSysctl{}, false
}

// NodesNeedSysctl reports whether every Node has one value of the parameter, whatever the file says of it.
func NodesNeedSysctl(name string) bool {
	owned, _ := ownerOfSysctl(name)
	return owned.value != ""
}

func (r *report) checkSysctls(at keyPath, sysctls Sysctls) {
	taken := firstUses{}
	for _, written := range slices.Sorted(maps.Keys(sysctls)) {
		at, name, value := at.key(written), sysctlName(written), sysctlValue(sysctls[written])
		switch {
		case !sysctlPathSyntax.MatchString(SysctlPath(name)):
			r.refuse(at, "this is not a sysctl's name", "write one such as net.core.somaxconn, with no wildcard")
		case !taken.claim(r, at, name, "the sysctl "+name, "give it once"):
		case !r.checkLine(at, value):
		case len(value) > maxSysctlValue:
			r.add(at, pastLimit(len(value), "bytes in a value", maxSysctlValue), "shorten it")
		case strings.EqualFold(value, "true") || strings.EqualFold(value, "false"):
			r.refuse(at, "the kernel does not take "+value, "write 1 or 0")
		}
	}
}

// checkSysctlOwners refuses what a Node's own software would undo, or cannot work with.
func (r *report) checkSysctlOwners(at keyPath, c *Cluster, host Host) {
	if !IsNode(host.Roles) {
		return
	}
	for _, written := range slices.Sorted(maps.Keys(host.Sysctls)) {
		at := at.key(written)
		owned, isOwned := ownerOfSysctl(sysctlName(written))
		if value, needed := c.Network.SysctlForIPv6(sysctlName(written)); needed {
			owned, isOwned = ownedSysctl{value: value}, true
		}
		switch {
		case !isOwned || owned.value != "" && owned.value == sysctlValue(host.Sysctls[written]):
		case owned.owner == "":
			r.add(at, "Keelson sets this to "+owned.value+" on every Node, since pods need that", "delete it")
		case owned.value != "":
			r.add(at, "the "+string(owned.owner)+" sets this to "+owned.value+" each time that it starts", "delete it")
		case c.runs(host.Roles, owned.owner) &&
			!slices.Equal(c.Component(host, owned.owner).values(owned.release), []string{owned.off}):
			r.add(at, string(owned.owner)+" sets this each time that it starts",
				"set "+string(owned.setting)+" in its config instead, or leave it to sysctls with "+
					string(owned.release)+": "+owned.off+" there")
		}
	}
}
