package guard

import (
	"slices"
	"strings"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func etcdReplaced(c Change) []Objection {
	var current []string
	for _, h := range c.Hosts {
		if status := h.Record.Roles[spec.RoleEtcd]; status.Serves() || status == state.Leaving {
			if h.wants(spec.RoleEtcd) {
				return nil
			}
			current = append(current, h.Entry.Name)
		}
	}
	const seen = "The commit keeps none of the current etcd hosts (%s). They hold all of the cluster's data, and a wrong file looks just like this. "
	switch {
	case len(current) == 0 || c.Restoring:
		return nil
	case !c.Quorum:
		return refuse("etcd-replaced", current, seen+"They have no quorum, so the data cannot be moved. Bring them back, or run `keelson snapshot restore` to put a snapshot on the new hosts.", list(current))
	}
	return askApproval("etcd-replaced", current, seen+"Keep one of them, or approve, and the members are moved one at a time.", list(current))
}

func etcdQuorum(c Change) []Objection {
	if len(c.QuorumHazards) == 0 || c.Restoring {
		return nil
	}
	hazards := slices.Compact(slices.Sorted(slices.Values(c.QuorumHazards)))
	advice := "Bring back the members that are down, or remove those first; a sole member needs a second, under a name of its own, before it can go."
	if !c.Quorum {
		advice = "Bring back the members that are down; if they are lost, run `keelson snapshot restore`."
	}
	return refuse("etcd-quorum", nil, "Keelson %s. Without quorum etcd takes no writes and the API stops. %s", strings.Join(hazards, "; and "), advice)
}

func lastControlPlane(c Change) []Objection {
	if len(c.LastAPIServers) == 0 || c.Restoring {
		return nil
	}
	hosts := slices.Compact(slices.Sorted(slices.Values(c.LastAPIServers)))
	return refuse("last-controlplane", hosts,
		"The commit takes the control plane from %s, and no API server that stays is working. The cluster would have no API. Mend one that stays, or add a control-plane host under a new name.", list(hosts))
}
