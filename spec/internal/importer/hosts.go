package importer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

const (
	roleEtcd         = "etcd"
	roleControlPlane = "controlplane"
	roleWorker       = "worker"
	roleLoadBalancer = "loadbalancer"

	sshPort     = 22
	maxHostName = 63
)

type host struct {
	origin, address, user, port *source.Value
	name                        *draft.Node
	roles                       []string
	// These are nil for a format that lacks them.
	internalAddress, labels, taints *draft.Node
}

// fits refuses too many hosts before any work is spent on them.
func (c *cluster) fits(count int, list *source.Value) bool {
	if count > c.MaxHosts {
		list.Refuse(fmt.Sprintf("%d hosts are more than the limit of %d", count, c.MaxHosts),
			"split them into several clusters")
	}
	return count <= c.MaxHosts
}

// hostName keeps the Node's name where it can, an IPv4 address too, since selectors and local volumes refer to it.
func hostName(name string, origin *source.Value) *draft.Node {
	banned := "_ "
	if address, err := netip.ParseAddr(name); err == nil && address.Is6() {
		banned = ":"
	}
	name = respelt(strings.TrimSuffix(name, "."), banned, origin)
	short, _, dotted := strings.Cut(name, ".")
	if len(name) > maxHostName && dotted && !strings.ContainsAny(name, ":@") {
		origin.Note("the name was cut at its first dot",
			fmt.Sprintf("check it; a name has at most %d characters", maxHostName))
		name = short
	}
	return draft.Text(name, origin).KeepEmpty()
}

func addressOf(given *source.Value) string {
	if given.Text() == "" {
		given.Refuse("the host has no address", "add one")
	}
	return given.Text()
}

func portOf(given *source.Value) int {
	if port := given.Int(); port != sshPort {
		return port
	}
	return 0
}

// setHosts writes a login that all hosts share only once.
func (c *cluster) setHosts(list *source.Value, hosts []*host) {
	c.hosts = draft.List(list)
	if len(hosts) == 0 {
		return
	}
	first := hosts[0]
	usersDiffer := slices.ContainsFunc(hosts, func(h *host) bool { return h.user.Text() != first.user.Text() })
	portsDiffer := slices.ContainsFunc(hosts, func(h *host) bool { return portOf(h.port) != portOf(first.port) })
	login := func(ssh *draft.Node, h *host, user, port bool) *draft.Node {
		if user {
			ssh.Set("user", draft.Copy(h.user))
		}
		if port {
			ssh.Set("port", draft.Number(portOf(h.port), h.port))
		}
		return ssh
	}
	login(c.ssh, first, !usersDiffer, !portsDiffer)
	for _, h := range hosts {
		entry := draft.Map(h.origin).Set("name", h.name).Set("address", draft.Copy(h.address))
		if h.internalAddress != nil {
			entry.Set("internalAddress", h.internalAddress)
		}
		entry.Set("roles", roleList(h.roles...)).Set("ssh", login(draft.Map(nil), h, usersDiffer, portsDiffer))
		if h.labels != nil {
			entry.Set("labels", h.labels).Set("taints", h.taints)
		}
		c.hosts.Add(entry)
	}
}

func roleList(roles ...string) *draft.Node {
	list := draft.List(nil)
	for _, role := range []string{roleLoadBalancer, roleEtcd, roleControlPlane, roleWorker} {
		if slices.Contains(roles, role) {
			list.Add(draft.Text(role, nil))
		}
	}
	return list
}
