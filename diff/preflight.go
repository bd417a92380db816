package diff

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
)

// preflight puts the new machines among the hosts through the checks of `keelson check`, and gives
// an obstacle for each that fails. Those that need a connection between hosts are made by the first step.
func (p *planner) preflight(hosts []*host) map[*host]obstacle {
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return h.presence != blank || h.seen.Fitness == nil || h.entry.Hold })
	if len(hosts) == 0 {
		return nil
	}
	site := preflight.NewSite(p.spec, func(entry spec.Host) facts.Host { return p.in.Seen.Hosts[facts.EndpointOf(entry)] })
	unfit := map[*host]obstacle{}
	var essential []string
	for _, h := range hosts {
		findings := site.Check(h.entry)
		for _, finding := range findings {
			if finding.Result == preflight.Warning && !h.preflighted {
				p.plan.Warnings = append(p.plan.Warnings, h.name()+": "+finding.Error())
			}
		}
		h.preflighted = true
		if err := findings.Err(); err != nil {
			unfit[h] = obstacle{Failed, err.Error()}
			if h.wants(spec.RoleEtcd) || h.wants(spec.RoleControlPlane) {
				essential = append(essential, h.name()+": "+err.Error())
			}
		}
	}
	// A creation goes on without a worker, but does not begin without these.
	if len(essential) > 0 && !p.in.State.Cluster.Phase.Exists() {
		p.plan.Problem = strings.Join(essential, "\n")
	}
	return unfit
}
