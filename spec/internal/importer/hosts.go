package importer

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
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
	// defaultAddress and defaultUser hold where the source names none.
	defaultAddress, defaultUser string
	name, labels, taints        *draft.Node
	roles                       []string
	// These are empty or nil for a host without them.
	pool, bastion               string
	internalAddress, components *draft.Node
}

func newHost(origin, address, user, port *source.Value) *host {
	return &host{
		origin: origin, address: address, user: user, port: port, labels: draft.Map(nil), taints: draft.List(nil),
	}
}

func (h *host) login() string { return cmp.Or(h.user.Text(), h.defaultUser) }

func (h *host) setInternalAddress(given *source.Value) {
	if given.Text() == "" || given.Text() == h.address.Text() {
		return
	}
	if _, err := netip.ParseAddr(given.Text()); err != nil {
		given.Note(NotCarried+", since it is not an IP address",
			"set the host's internalAddress, or the cluster will use its address")
		return
	}
	h.internalAddress = draft.Copy(given)
}

func (h *host) addLabel(key, value string, origin *source.Value) {
	if mayBeSecret(key, value) || mayBeSecret("", key) {
		withhold(origin)
		return
	}
	h.labels.Set(key, draft.Text(value, origin).KeepEmpty().Optional())
}

// addTaint takes KEY[=VALUE]:EFFECT.
func (h *host) addTaint(text string, origin *source.Value) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	if mayBeSecret(key, value) || mayBeSecret("", text) {
		withhold(origin)
		return
	}
	h.taints.Add(draft.Map(origin).Optional().Set("key", draft.Text(key, nil)).Set("value", draft.Text(value, nil)).
		Set("effect", draft.Text(effect, nil)))
}

// hop is [USER@]HOST[:PORT].
func hop(address, user string, port *source.Value) string {
	if number := portOf(port); number != 0 || strings.Contains(address, ":") {
		address = net.JoinHostPort(address, strconv.Itoa(cmp.Or(number, sshPort)))
	}
	if user != "" {
		address = user + "@" + address
	}
	return address
}

// bastionOf reads a map of address, user and port.
func bastionOf(given *source.Value, defaultUser string) string {
	if given.Get("address").Text() == "" {
		return ""
	}
	return hop(given.Get("address").Text(), cmp.Or(given.Get("user").Text(), defaultUser), given.Get("port"))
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
	shared := func(key string, of func(*host) string, node func(*host) *draft.Node) func(*draft.Node, *host) {
		if slices.ContainsFunc(hosts, func(h *host) bool { return of(h) != of(first) }) {
			return func(ssh *draft.Node, h *host) { ssh.Set(key, node(h)) }
		}
		c.ssh.Set(key, node(first))
		return func(*draft.Node, *host) {}
	}
	logins := []func(*draft.Node, *host){
		shared("user", (*host).login, func(h *host) *draft.Node { return draft.Text(h.login(), h.user) }),
		shared("port", func(h *host) string { return strconv.Itoa(portOf(h.port)) },
			func(h *host) *draft.Node { return draft.Number(portOf(h.port), h.port) }),
		shared("bastion", func(h *host) string { return h.bastion },
			func(h *host) *draft.Node { return draft.Text(h.bastion, h.origin) }),
	}
	for _, h := range hosts {
		ssh := draft.Map(nil)
		for _, set := range logins {
			set(ssh, h)
		}
		c.hosts.Add(draft.Map(h.origin).Set("name", h.name).
			Set("address", draft.Text(cmp.Or(h.address.Text(), h.defaultAddress), h.address)).
			Set("internalAddress", cmp.Or(h.internalAddress, draft.Map(nil))).Set("roles", roleList(h.roles...)).
			Set("pool", draft.Text(h.pool, nil)).Set("ssh", ssh).Set("labels", h.labels).Set("taints", h.taints).
			Set("components", cmp.Or(h.components, draft.Map(nil))))
		c.addresses[h.address.Text()] = true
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
