package preflight

import (
	"path"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
)

// units finds the host's own files that outrank Keelson's units. On a member they may be meant.
func (s *Site) units(h host) (found Findings) {
	// The old installer's units are still in use.
	if !h.isNew() && h.have.Marker.Adopting != "" {
		return nil
	}
	wanted := component.Names(s.cluster, h.Roles)
	for _, override := range h.have.Fitness.Overrides {
		concerns := func(name component.Name) bool {
			applies := override.Unit == name.Unit() || override.Unit == facts.EveryService
			return applies && slices.Contains(wanted, name)
		}
		switch {
		case override.Kind == facts.SetsProxy:
			// The others connect only to loopback, or are meant to use a proxy.
			if concerns(component.APIServer) || concerns(component.Etcd) {
				found.add(Units, Warning, "have its NO_PROXY cover all hosts, pods and Services, or give the proxy "+
					"to single units", "%s gives a proxy to what connects to the other hosts", override.Path)
			}
		case override.Kind == facts.HidesMounts:
			if concerns(component.Kubelet) {
				found.add(Units, failedIf(h.isNew()), "keep PrivateTmp, ProtectSystem and their like off the kubelet",
					"%s hides the kubelet's mounts, so pods' tokens, Secrets and volumes would be empty", override.Path)
			}
		case override.Unit == component.Containerd.Unit() && !s.displacesContainerd(h, override):
		case slices.ContainsFunc(wanted, concerns):
			found.add(Units, failedIf(h.isNew()), "delete it, and put its settings in the cluster file's components",
				"%s outranks Keelson's %s, whose program and flags would not be used", override.Path, override.Unit)
		}
	}
	return found
}

// displacesContainerd allows for the unit being the host's own, to which Keelson only adds a drop-in.
func (s *Site) displacesContainerd(h host, override facts.Override) bool {
	if h.have.System.Containerd.IsZero() {
		return true
	}
	return override.Kind == facts.SetsCommand && !component.BroughtContainerd(s.cluster, h.have.System).IsZero() &&
		path.Base(override.Path) > path.Base(component.ContainerdDropInPath)
}
