package component

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// What tells the routed network's parts from others'.
const (
	Bridge = "keelson0"
	// RouteProtocol marks Keelson's routes. No routing daemon has this number.
	RouteProtocol = 75
	// RuleComment marks its iptables rules.
	RuleComment = "KEELSON-PODS"
	// NetworkPath is its CNI configuration. containerd takes the file that sorts first in the directory.
	NetworkPath = NetworksDir + "/10-keelson.conflist"
)

const (
	routeTablePath    = ConfigDir + "/routes"
	routeSettingsPath = ConfigDir + "/routes.conf"
	// vxlanOverhead is the outer IPv4, UDP and VXLAN headers, and the inner Ethernet header.
	vxlanOverhead = 50
)

// VNI gives a name one of VXLAN's network identifiers, above those that other plugins use by default.
func VNI(name string) uint32 {
	const lowest, end = 1 << 16, 1<<24 - 1
	return lowest + crc32.ChecksumIEEE([]byte(name))%(end-lowest)
}

// routeTable is the same on every Node, so that its cost does not grow with the square of their number.
func (l *Layout) routeTable() File {
	var table []byte
	for _, prefix := range slices.SortedFunc(maps.Keys(l.Routes), netip.Prefix.Compare) {
		if prefix.Addr().Is4() {
			table = fmt.Appendln(table, prefix, l.Routes[prefix])
		}
	}
	return publicFile(routeTablePath, table)
}

func (l *Layout) routeScript() File {
	return newFile(ScriptDir+"/routes", 0o755, render("routes.sh", struct {
		Table, Settings, PodCIDR, Comment, Bridge, CNIDir string
		Protocol                                          int
		IPv6                                              *clusterIPv6
	}{
		routeTablePath, routeSettingsPath, l.Spec.Network.PodCIDR.IPv4.String(), RuleComment, Bridge, CNIDir,
		RouteProtocol, l.clusterIPv6(),
	}))
}

// podMTU leaves room for the tunnel for as long as a Node has one.
func (l *Layout) podMTU(machine Machine) int {
	mtu := cmp.Or(machine.System.SmallMTUs[machine.Entry.InternalAddress], facts.UsualMTU)
	if l.Transport != (state.Transport{}) {
		mtu -= vxlanOverhead
	}
	if l.Spec.Network.DualStack() {
		// Where that leaves too little room, the tunnel's own packets are sent in fragments.
		return max(mtu, SmallestIPv6MTU)
	}
	return mtu
}

func (l *Layout) routesUnit(machine Machine) File {
	script := l.shared.routeScript
	return service{
		Description: "Routes to the pods of other Nodes", Program: script.Path, Args: []string{"watch"},
		Unit:    []string{"After=" + System.Unit()},
		Service: []string{"ExecStartPre=" + script.Path + " start", "ExecReload=" + script.Path + " start"},
	}.file(Routes, machine)
}

func (l *Layout) routes(machine Machine, unit File) Component {
	own, mtu, ipv6 := machine.PodCIDR, l.podMTU(machine), l.nodeIPv6(machine)
	settings := render("routes.conf", struct {
		Transport        state.Transport
		Own              netip.Prefix
		Address, Gateway netip.Addr
		VNI              uint32
		MTU              int
		IPv6             *nodeIPv6
	}{l.Transport, own, machine.Entry.InternalAddress, own.Addr().Next(), VNI(l.ClusterID), mtu, ipv6})
	if mtu == facts.UsualMTU {
		mtu = 0
	}
	network := render("cni.conflist", struct {
		Bridge, PodCIDR string
		MTU             int
		IPv6            *nodeIPv6
	}{Bridge, own.String(), mtu, ipv6})
	files := []File{
		unit,
		publicFile(routeSettingsPath, settings),
		l.shared.routeScript,
		l.shared.routeTable,
		privateFile(NetworkPath, network),
	}
	if ipv6 != nil {
		files = append(files, l.shared.routeTableIPv6)
	}
	return Component{Files: files, Reloads: true, Routes: l.Routes, transport: l.Transport}
}
