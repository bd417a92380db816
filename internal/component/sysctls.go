package component

import (
	"maps"
	"slices"

	"keelson.dev/keelson/spec"
)

// sysctl is one of the cluster file's kernel parameters.
type sysctl struct {
	Name, Path, Value string
	// Needed is set where a Node has this value even without the file, so that no earlier one is ever put back.
	Needed bool
}

func sysctlsOf(machine Machine, network spec.Network) (all []sysctl) {
	given := machine.Entry.Sysctls
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, own := network.SysctlForIPv6(name); own && spec.IsNode(machine.Roles) {
			// In sysctl.d, it would turn forwarding on before router advertisements are seen to.
			continue
		}
		needed := spec.IsNode(machine.Roles) && spec.NodesNeedSysctl(name)
		all = append(all, sysctl{name, spec.SysctlPath(name), given[name], needed})
	}
	return all
}

// balancersHaveSysctls reports whether hosts that are only load balancers need System, which they have for no other
// reason.
func balancersHaveSysctls(cluster *spec.Cluster) bool {
	return slices.ContainsFunc(cluster.Hosts, func(host spec.Host) bool {
		return len(host.Sysctls) > 0 && !spec.IsNode(host.Roles)
	})
}
