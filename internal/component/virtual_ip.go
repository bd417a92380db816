package component

import (
	"net/netip"
	"path"
	"slices"
	"strconv"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// What tells the floating address's parts from others'.
const (
	// VirtualIPLabel marks the address on its interface, so that it is never taken for the host's own.
	VirtualIPLabel = "keelson-vip"
	// VirtualIPComment marks its iptables rule.
	VirtualIPComment = "KEELSON-VIP"
	VirtualIPScript  = ScriptDir + "/virtual-ip"
	// VirtualIPSettings names the address in its first line.
	VirtualIPSettings = ConfigDir + "/virtual-ip.env"
	VirtualIPRunDir   = "/run/keelson-virtual-ip"
)

// election is one host's part in choosing the holder.
type election struct {
	Address, Own netip.Addr
	Peers        []netip.Addr
	// RouterID need not be unique: adverts go only to peers, and name the address.
	RouterID int
	// Rank differs from host to host, so that they do not all claim a free address at one moment.
	Rank          int
	Ports         string
	Label, RunDir string
}

func (l *Layout) election(machine Machine) election {
	api, own := l.Spec.API, machine.Entry.InternalAddress
	e := election{
		Address: api.VirtualIP, Own: own, Peers: machine.Peers, RouterID: 1 + int(api.VirtualIP.As4()[3])%255,
		Ports: strconv.Itoa(spec.APIServerPort), Label: VirtualIPLabel, RunDir: VirtualIPRunDir,
	}
	place, _ := slices.BinarySearchFunc(machine.Peers, own, netip.Addr.Compare)
	e.Rank = 190 - 25*(place%7)
	if api.Port != spec.APIServerPort {
		e.Ports += "," + strconv.Itoa(api.Port)
	}
	return e
}

func (l *Layout) virtualIP(machine Machine) Component {
	e := l.election(machine)
	config := publicFile(ConfigDir+"/keepalived.conf", render("keepalived.conf", e))
	script := newFile(VirtualIPScript, 0o755, render("virtual-ip.sh", struct {
		RunDir, Settings, Config, Label, Comment, Client string
		Port                                             int
	}{
		VirtualIPRunDir, VirtualIPSettings, config.Path, VirtualIPLabel, VirtualIPComment,
		PKIDir + "/apiserver-kubelet-client", spec.APIServerPort,
	}))
	unit := service{
		Description: "Floating address of the Kubernetes API", Program: script.Path, Args: []string{"run"},
		// At a shutdown, it stops first.
		Unit: []string{"After=" + APIServer.Unit()}, Critical: true,
		Service: []string{
			"RuntimeDirectory=" + path.Base(VirtualIPRunDir),
			"ExecStartPre=" + script.Path + " prepare",
			"ExecReload=" + script.Path + " reload",
			"ExecStopPost=" + script.Path + " clean",
		},
	}
	return Component{
		Files: []File{
			unit.file(VirtualIP, machine), script, config,
			publicFile(VirtualIPSettings, render("virtual-ip.env", e)),
			publicFile(UnitDir+"/"+APIServer.Unit()+".d/keelson-virtual-ip.conf",
				render("hand-over.conf", script.Path)),
		},
		Reloads: true, virtualIP: e.Address,
	}
}

// floatingNames are the address that the file wants, and the one that the host may hold until it has been told.
func (l *Layout) floatingNames(machine Machine) (names []string) {
	for _, address := range []netip.Addr{l.Spec.API.VirtualIP, machine.System.VirtualIP} {
		if address.IsValid() {
			names = append(names, address.String())
		}
	}
	return names
}

// CanHold reports whether a host has the programs, and an API server whose certificate names the address.
func CanHold(have facts.Host, address netip.Addr) bool {
	return have.Stamps[string(APIServer)].Digest != "" &&
		slices.Contains(have.Certificates[PKIDir+"/apiserver.crt"].Names, address.String()) &&
		!slices.ContainsFunc(VirtualIPTools(), func(tool Tool) bool { return !have.Commands[tool.Command] })
}

// Expected lists what must run on a host for it to be healthy. One that waits to be given the floating address is.
func Expected(cluster *spec.Cluster, roles []spec.Role, have facts.Host) []Name {
	return slices.DeleteFunc(Names(cluster, roles), func(name Name) bool {
		return name == VirtualIP && !have.System.VirtualIP.IsValid() || name == Routes && hasLeftRoutes(have)
	})
}

// VirtualIPTools lists the commands that a floating address needs on the control plane.
func VirtualIPTools() []Tool {
	return []Tool{
		{"keepalived", spec.Package{Debian: "keepalived", RHEL: "keepalived"}},
		{"curl", spec.Package{Debian: "curl", RHEL: "curl"}},
	}
}

func floats(cluster *spec.Cluster, roles []spec.Role) bool {
	return cluster.API.VirtualIP.IsValid() && slices.Contains(roles, spec.RoleControlPlane)
}
