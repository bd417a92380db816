package machine

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// unitFiles lists the units and drop-ins that the change writes.
func (c Change) unitFiles() (paths []string) {
	for _, file := range c.Stale {
		if strings.HasPrefix(file.Path, component.UnitDir+"/") {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// loadUnits makes sure that systemd knows the files. It finds new ones by itself, which spares a host
// on its way to being a Node several slow reloads.
func (s *script) loadUnits(changes []Change, have facts.Host) {
	_, isNode := have.Stamps[string(component.Kubelet)]
	var units, files []string
	for _, change := range changes {
		stamp, installed := have.Stamps[string(change.Name)]
		switch written := change.unitFiles(); {
		case change.Name.Unit() == "":
		case !installed && reloadFollows(change.Name, isNode):
			for _, path := range written {
				unit, _, _ := strings.Cut(strings.TrimPrefix(path, component.UnitDir+"/"), ".d/")
				units, files = append(units, unit), append(files, path)
			}
		// A change that was cut short may have left its files without their reload.
		case len(written) > 0 || !change.Running || !have.Units[change.Name.Unit()].Enabled || stamp.Digest == "":
			s.call("systemctl daemon-reload")
			return
		}
	}
	if len(files) > 0 {
		s.call("load_units", slices.Insert(files, 0, strings.Join(units, " "))...)
	}
}

// reloadFollows reports whether a new component can leave the reload to the one that completes the Node.
func reloadFollows(name component.Name, isNode bool) bool {
	if isNode {
		return slices.Contains(component.OfRole(spec.RoleControlPlane), name)
	}
	return name != component.LoadBalancer
}

// reloadIsDue reports whether the changes complete a Node. systemd then needs one reload to see what is enabled,
// which would slow the kubelet's start. The control plane starts beside the kubelet, so either may be last.
func reloadIsDue(changes []Change, have facts.Host) bool {
	_, isNode := have.Stamps[string(component.Kubelet)]
	return slices.ContainsFunc(changes, func(change Change) bool {
		_, installed := have.Stamps[string(change.Name)]
		return !installed && (change.Name == component.Kubelet || isNode && change.Name == component.Scheduler)
	})
}

// start restarts running units in turn, and starts the others side by side.
func (s *script) start(changes []Change) {
	var together []string
	flush := func() {
		if len(together) > 0 {
			s.call("control restart", together...)
		}
		together = nil
	}
	for _, change := range changes {
		unit := change.Name.Unit()
		// No Node may register on a host whose routes have failed.
		if change.Running || change.Name == component.Kubelet {
			flush()
		}
		if len(change.Before) > 0 {
			s.call("control stop", unit)
			s.call("rm -f --", change.Before...)
		}
		if change.Name == component.System && change.Restart {
			s.call("restore_sysctls", component.SystemScript)
		}
		switch {
		case !change.Restart:
		case !change.Running && !change.WithAPIServer:
			together = append(together, unit)
		case change.Reloads && len(change.unitFiles()) == 0:
			s.call("control reload", unit)
		default:
			s.restart("restart", change)
		}
	}
	flush()
}

func (s *script) restart(verb string, change Change) {
	if change.WithAPIServer {
		s.call("without", component.APIServer.Unit(), "control", verb, change.Name.Unit())
	} else {
		s.call("control", verb, change.Name.Unit())
	}
}

// states is what `systemctl is-enabled` and `is-active` say of the unit.
func states(unit facts.Unit) string {
	enabled, active := "disabled", "inactive"
	if unit.Enabled {
		enabled = "enabled"
	}
	if unit.Running {
		active = "active"
	}
	return enabled + " " + active
}
