package spec

import "cmp"

// Encapsulation is how the routed plugin carries pods' packets between Nodes.
type Encapsulation string

// The encapsulations.
const (
	EncapsulationAuto  Encapsulation = "auto"
	EncapsulationNone  Encapsulation = "none"
	EncapsulationVXLAN Encapsulation = "vxlan"
)

func (Encapsulation) choices() []string {
	return names(EncapsulationAuto, EncapsulationNone, EncapsulationVXLAN)
}

// VXLAN is the tunnel between Nodes.
type VXLAN struct {
	// The UDP port on every Node. Change it where a hypervisor or another program takes this one.
	// Default: `4789`
	//
	// It stays zero for the default. VXLANPort gives the port in force.
	Port int `json:"port,omitempty"`
}

// defaultVXLANPort is IANA's, which network cards expect. Linux's own, 8472, is flannel's and Cilium's.
const defaultVXLANPort = 4789

// VXLANPort is the UDP port for when the cluster uses VXLAN.
func (n Network) VXLANPort() int { return cmp.Or(n.VXLAN.Port, defaultVXLANPort) }

func (r *report) checkEncapsulation(network Network) {
	r.checkPort("network.vxlan.port", network.VXLAN.Port)
	if network.Plugin != PluginNone {
		return
	}
	const problem, remedy = "this is a setting of the routed plugin, and network.plugin is none",
		"remove it, and set it in your own plugin"
	if network.Encapsulation == EncapsulationVXLAN {
		r.add("network.encapsulation", problem, remedy)
	}
	if network.VXLAN.Port != 0 {
		r.add("network.vxlan.port", problem, remedy)
	}
}
