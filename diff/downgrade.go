package diff

import (
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// downgrade is what a restore takes back to an older minor release on one host.
type downgrade struct {
	*host
	components []component.Name
	reasons    []string
	// work is the restore's own where etcd or the control plane is concerned. A Node's failure holds up nothing else.
	work         state.Work
	controlPlane bool
}

// lowerVersions gives hosts the versions that the restore goes back to, where they have a newer minor release.
// A Node that cannot be changed now follows on the disruption path.
func (p *planner) lowerVersions() (downgrades []*downgrade) {
	restore := p.state.Cluster.Restore
	for _, h := range p.hosts {
		d := &downgrade{host: h, work: state.WorkRollout}
		if h.holdsRole(spec.RoleEtcd) && h.wants(spec.RoleEtcd) {
			d.lower(spec.RoleEtcd, "etcd", restore.Etcd, component.Etcd)
		}
		if h.holdsRole(spec.RoleControlPlane) {
			names := component.OfRole(spec.RoleControlPlane)
			d.controlPlane = d.lower(spec.RoleControlPlane, "control plane", restore.Kubernetes, names...)
		}
		if len(d.reasons) > 0 {
			d.work = state.WorkRestore
		}
		if h.record.Node && !obstructed([]obstacle{h.outOfReach(), h.onHold(), h.masked(), p.failed(h, state.WorkRollout)}) {
			d.lower(spec.RoleWorker, "kubelet", restore.Kubernetes, component.Kubelet, component.KubeProxy)
		}
		// A host that makes way for a restored member is cleaned instead.
		if len(d.reasons) > 0 && (h.successor == nil || !h.successor.wants(spec.RoleEtcd)) {
			downgrades = append(downgrades, d)
		}
	}
	return downgrades
}

// lower also goes by the host's stamps, since an upgrade that was cut short has changed only some components.
func (d *downgrade) lower(role spec.Role, what string, to spec.Version, names ...component.Name) bool {
	from := d.version(role)
	for _, name := range names {
		if stamped := d.seen.Stamps[string(name)].Version; stamped.Compare(from) > 0 {
			from = stamped
		}
	}
	if to.IsZero() || from.Minor <= to.Minor {
		return false
	}
	d.setVersion(role, to)
	d.components = append(d.components, d.installedOf(names...)...)
	d.reasons = append(d.reasons, fmt.Sprintf("%s %s → %s", what, from, to))
	return true
}

// cannotDowngrade keeps the restored data from an API server that cannot be stopped, and may be the newer one.
func (p *planner) cannotDowngrade(downgrades []*downgrade) string {
	if !slices.ContainsFunc(downgrades, func(d *downgrade) bool { return d.controlPlane }) {
		return ""
	}
	var problems []string
	for _, h := range p.plane {
		if !h.holdsRole(spec.RoleControlPlane) || h.wanted == nil || h.presence == blank {
			continue
		}
		for _, o := range []obstacle{h.onHold(), h.outOfReach(), h.masked()} {
			if o.kind != "" {
				problems = append(problems, h.name()+": "+o.reason)
			}
		}
	}
	if len(problems) == 0 {
		return ""
	}
	return "undoing an upgrade needs every control-plane host of the cluster file, and goes on when they are ready:\n" +
		strings.Join(problems, "\n")
}

// stageDowngrades brings the older binaries while the newer ones still run.
func (p *planner) stageDowngrades(downgrades []*downgrade) {
	var staged []*step.Step
	for _, d := range downgrades {
		if fetch := p.stageBinaries(d.host, p.drifts(d.host, d.machine(d.record.Held()), d.components)); fetch != nil {
			staged = append(staged, p.emit(d.host, &step.Step{
				Op:     &op.Stage{Components: d.components},
				Reason: "put the older binaries beside the running ones",
				Work:   d.work,
			}, fetch))
		}
	}
	p.await(staged...)
}

// downgrade comes before the data is replaced, so that no newer component ever runs on it. Kubelets are stopped
// and not drained: there is no API to drain through, and the restored data says anew which pods run where.
func (p *planner) downgrade(downgrades []*downgrade) {
	var steps []*step.Step
	for _, d := range downgrades {
		steps = append(steps, p.emit(d.host, &step.Step{
			Op:     &op.Downgrade{Components: d.components},
			Reason: strings.Join(d.reasons, ", "),
			Work:   d.work,
		}, p.chain))
	}
	p.await(steps...)
}
