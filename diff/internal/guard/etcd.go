package guard

import (
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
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
	const seen = "The commit keeps none of the current etcd hosts (%s). They hold all of the cluster's data, " +
		"and a wrong file looks just like this. "
	switch {
	case len(current) == 0 || c.Restoring:
		return nil
	case !c.Quorum.Known():
		return refuse("etcd-replaced", current,
			seen+"Their quorum is unknown (%s), so the data cannot be moved now; %s.",
			List(current), c.Quorum.Why(), quorum.Advice(c.Quorum))
	case facts.Is(c.Quorum, false):
		return refuse("etcd-replaced", current,
			seen+"They have no quorum, so the data cannot be moved. Bring them back; "+
				"or keep one that has its data, and run `keelson etcd recover`; "+
				"or run `keelson snapshot restore` to put a snapshot on the new hosts.", List(current))
	}
	return askApproval("etcd-replaced", current,
		seen+"Keep one of them, or approve, and the members are moved one at a time.", List(current))
}

// Hazard is something that cannot be done to a host's member, and why.
type Hazard struct{ Verb, Host, Cause string }

// describe gives each cause once, with all that it stands in the way of.
func describe(hazards []Hazard) string {
	work := map[string][]string{}
	for _, hazard := range hazards {
		work[hazard.Cause] = append(work[hazard.Cause], hazard.Verb+" "+hazard.Host)
	}
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(work)) {
		parts = append(parts, "cannot "+strings.Join(slices.Compact(slices.Sorted(slices.Values(work[cause]))),
			" or ")+": "+cause)
	}
	return strings.Join(parts, "; and ")
}

func etcdQuorum(c Change) []Objection {
	if len(c.QuorumHazards) == 0 || c.Restoring {
		return nil
	}
	advice := "Bring back the members that are down, or remove those first; a sole member needs a second, " +
		"under a name of its own, before it can go."
	if !facts.Is(c.Quorum, true) {
		advice = "What to do: " + quorum.Advice(c.Quorum) + "."
	}
	return refuse("etcd-quorum", nil, "The commit changes etcd's members, and Keelson %s. Without quorum etcd takes "+
		"no writes and the API stops. %s", describe(c.QuorumHazards), advice)
}

func lastControlPlane(c Change) []Objection {
	if len(c.LastAPIServers) == 0 || c.Restoring {
		return nil
	}
	hosts := slices.Compact(slices.Sorted(slices.Values(c.LastAPIServers)))
	return refuse("last-controlplane", hosts,
		"The commit takes the control plane from %s, and no API server that stays is working. The cluster would have "+
			"no API. Fix one that stays, or add a control-plane host under a new name.", List(hosts))
}
