package spec

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxHostName = 63
	// maxAnnotationBytes is Kubernetes' limit for one object.
	maxAnnotationBytes = 256 << 10
)

var (
	userName = regexp.MustCompile(`^\w[-\w.@\\]*\$?$`)
	// sshName is looser than a DNS name, since it may be an alias from ~/.ssh/config.
	sshName = regexp.MustCompile(`^\w[-\w.]{0,253}$`)
	zoneID  = regexp.MustCompile(`^[-\w.]*$`)
)

func (r *report) checkHosts(c *Cluster) {
	hostNames := firstUses{}
	logins := firstUses{}
	internal := firstUses{}
	for i, host := range c.Hosts {
		at := keyPath("hosts").index(i)
		if len(host.Name) > maxHostName || len(validation.IsDNS1123Subdomain(host.Name)) > 0 {
			r.add(at.key("name"), quote(host.Name)+" is not a valid Node name",
				"use at most 63 letters, digits, dashes and dots, with a letter or digit at each end")
		} else {
			hostNames.claim(r, at.key("name"), host.Name, "the name "+quote(host.Name),
				"give each host its own name; letter case makes no difference")
		}
		if r.checkAddress(at, host) {
			login := net.JoinHostPort(strings.TrimSuffix(strings.ToLower(host.Address), "."),
				strconv.Itoa(cmp.Or(host.SSH.Port, 22)))
			const remedy = "list each machine once, with all its roles"
			unique := logins.claim(r, at.key("address"), login, "the address "+login, remedy)
			address := host.InternalAddress
			if r.checkInternalAddress(at, host) && (unique || r.given(at.key("internalAddress"))) {
				internal.claim(r, r.internalAddressKey(at), address.String(), "the internal address "+address.String(),
					remedy+", and give each its own internalAddress")
			}
		}
		r.checkHostSettings(at, c, host)
		if !r.rolesUnread(at, host) {
			r.checkSysctlOwners(at.key("sysctls"), c, host)
		}
	}
	r.checkRolesHeld(c)
}

// checkHostSettings judges the keys that a pool can have too.
func (r *report) checkHostSettings(at keyPath, c *Cluster, host Host) {
	r.checkSSH(at.key("ssh"), host.SSH)
	if r.given(at.key("image")) {
		r.checkLine(at.key("image"), host.Image)
	}
	r.checkNodeSettings(at, host)
	r.checkComponents(at.key("components"), c, host.Components)
	r.checkSysctls(at.key("sysctls"), host.Sysctls)
	r.checkPackages(at.key("packages"), &host.Packages)
}

func (r *report) rolesUnread(at keyPath, host Host) bool {
	return r.isUnread(at.key("roles")) || slices.Contains(host.Roles, "")
}

func (r *report) checkRolesHeld(c *Cluster) {
	for i, host := range c.Hosts {
		if r.rolesUnread(keyPath("hosts").index(i), host) {
			return
		}
	}
	holders := c.roleCounts()
	for _, role := range []Role{RoleEtcd, RoleControlPlane} {
		if holders[role] == 0 {
			r.add("hosts", "no host has the "+string(role)+" role",
				"give it to one host, or to three for high availability")
		}
	}
}

func isSSHHost(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return zoneID.MatchString(address.Zone()) && !address.IsUnspecified() && !address.IsMulticast()
	}
	return sshName.MatchString(name) && strings.Trim(name, "0123456789.") != ""
}

func (r *report) checkAddress(at keyPath, host Host) bool {
	switch {
	case isSSHHost(host.Address):
		return true
	case strings.Contains(host.Address, "@"):
		r.add(at.key("address"), "the address holds a user", "move the user to ssh.user")
	case strings.Count(host.Address, ":") == 1 || strings.Contains(host.Address, "]"):
		r.add(at.key("address"), quote(host.Address)+" is more than a name or an IP address",
			"write it without brackets or a scheme, and move the port to ssh.port")
	default:
		r.add(at.key("address"), quote(host.Address)+" is neither a host's name nor its IP address",
			"write one such as node-1.example.com or 198.51.100.11, without leading zeros")
	}
	return false
}

// checkInternalAddress reports whether the host has a sound one.
func (r *report) checkInternalAddress(at keyPath, host Host) bool {
	const remedy = "set internalAddress to the IPv4 address at which the other hosts reach this one"
	key := r.internalAddressKey(at)
	switch address := host.InternalAddress; {
	case r.isUnread(key):
	case !address.IsValid() && !strings.Contains(host.Address, ":"):
	case !address.Is4():
		r.add(key, "etcd and the control plane use IPv4 only, also in a dual-stack cluster",
			remedy+"; internalAddressIPv6 takes a Node's other address")
	case !address.IsGlobalUnicast():
		r.add(key, fmt.Sprintf("other hosts cannot reach %s: it is a loopback, link-local, multicast, "+
			"broadcast or unspecified address", address), remedy)
	default:
		return true
	}
	return false
}

// checkSSH looks only at keys given in this place, so that an inherited fault is reported once.
func (r *report) checkSSH(at keyPath, ssh SSH) {
	if r.given(at.key("user")) && !userName.MatchString(ssh.User) {
		r.add(at.key("user"), "this is not a user name", "use letters, digits and . _ - @, with no dash first")
	}
	r.checkPort(at.key("port"), ssh.Port)
	if r.given(at.key("bastion")) && slices.ContainsFunc(strings.Split(ssh.Bastion, ","), func(hop string) bool {
		return !isHop(hop)
	}) {
		r.add(at.key("bastion"), "this is not a jump host",
			"write [USER@]HOST[:PORT], or several with commas and no spaces")
	}
}

func isHop(hop string) bool {
	if at := strings.LastIndex(hop, "@"); at >= 0 {
		if !userName.MatchString(hop[:at]) {
			return false
		}
		hop = hop[at+1:]
	}
	if !strings.Contains(hop, ":") || strings.HasSuffix(hop, "]") {
		hop += ":22"
	}
	host, port, splitErr := net.SplitHostPort(hop)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil && number > 0 && isSSHHost(host)
}

func (r *report) checkNodeSettings(at keyPath, host Host) {
	if len(host.Roles) > 0 && !IsNode(host.Roles) && !r.rolesUnread(at, host) {
		counts := []int{len(host.Labels), len(host.Annotations), len(host.Taints)}
		for i, key := range []string{"labels", "annotations", "taints"} {
			if counts[i] > 0 {
				r.add(at.key(key), "a host that is only a load balancer is no Node, and has no "+key,
					"remove them, or give the host another role")
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(host.Labels)) {
		r.checkNodeKey(at.key("labels").key(key), key)
		r.checkLabelValue(at.key("labels").key(key), host.Labels[key])
	}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(host.Annotations)) {
		// Kubernetes ignores case when it validates an annotation's key.
		r.checkNodeKey(at.key("annotations").key(key), strings.ToLower(key))
		size += len(key) + len(host.Annotations[key])
	}
	if size > maxAnnotationBytes {
		r.add(at.key("annotations"), pastLimit(size, "bytes of annotations", maxAnnotationBytes), "shorten them")
	}
	taints := firstUses{}
	for i, taint := range host.Taints {
		taintAt := at.key("taints").index(i)
		r.checkNodeKey(taintAt.key("key"), taint.Key)
		r.checkLabelValue(taintAt.key("value"), taint.Value)
		if id := taint.Key + ":" + string(taint.Effect); taint.Key != "" && taint.Effect != "" {
			taints.claim(r, taintAt, id, "the taint "+quote(id), "keep one taint for each key and effect")
		}
	}
}

func (r *report) checkNodeKey(at keyPath, key string) {
	prefix, _, prefixed := strings.Cut(key, "/")
	switch {
	case len(validation.IsQualifiedName(key)) > 0:
		r.add(at, quote(key)+" is not a key that Kubernetes accepts",
			"write NAME or example.com/NAME, where NAME is at most 63 letters, digits and - _ . "+
				"with a letter or digit at each end")
	case prefixed && strings.HasSuffix("."+prefix, ".keelson.dev"):
		r.add(at, "keys under keelson.dev/ are reserved", "use a prefix of your own")
	}
}

func (r *report) checkLabelValue(at keyPath, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		r.add(at, quote(value)+" is not a value that Kubernetes accepts",
			"use at most 63 letters, digits and - _ . with a letter or digit at each end; free text fits an annotation")
	}
}
