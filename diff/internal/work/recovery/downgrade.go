package recovery

import (
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// hostDowngrade is what a restore takes back to an older minor release on one host.
type hostDowngrade struct {
	*world.Host
	components []component.Name
	reasons    []string
	// work is the restore's own where etcd or the control plane is concerned. A Node's failure holds up nothing else.
	work         state.Work
	controlPlane bool
}

// lowerVersions gives hosts the versions that the restore goes back to, where they have a newer minor release.
// A Node that cannot be changed now follows on the disruption path.
func lowerVersions(b *graph.Builder) (downgrades []*hostDowngrade) {
	restore := b.State.Cluster.Restore
	for _, h := range b.Hosts {
		d := &hostDowngrade{Host: h, work: state.WorkRollout}
		if h.HoldsRole(spec.RoleEtcd) && h.Wants(spec.RoleEtcd) {
			d.lower(spec.RoleEtcd, "etcd", restore.Etcd, component.Etcd)
		}
		if h.HoldsRole(spec.RoleControlPlane) {
			names := component.OfRole(spec.RoleControlPlane)
			d.controlPlane = d.lower(spec.RoleControlPlane, "control plane", restore.Kubernetes, names...)
		}
		if len(d.reasons) > 0 {
			d.work = state.WorkRestore
		}
		if h.Record.Node && !obstacle.Any([]obstacle.Obstacle{
			h.OutOfReach(), h.OnHold(), h.Masked(), b.Failed(h, state.WorkRollout),
		}) {
			d.lower(spec.RoleWorker, "kubelet", restore.Kubernetes, component.Kubelet, component.KubeProxy)
		}
		// A host that makes way for a restored member is cleaned instead.
		if len(d.reasons) > 0 && (h.Successor == nil || !h.Successor.Wants(spec.RoleEtcd)) {
			downgrades = append(downgrades, d)
		}
	}
	return downgrades
}

// lower also goes by the host's stamps, since an upgrade that was cut short has changed only some components.
func (d *hostDowngrade) lower(role spec.Role, what string, to spec.Version, names ...component.Name) bool {
	from := d.Version(role)
	for _, name := range names {
		if stamped := d.Seen.Stamps[string(name)].Version; stamped.Compare(from) > 0 {
			from = stamped
		}
	}
	if to.IsZero() || from.Minor <= to.Minor {
		return false
	}
	d.SetVersion(role, to)
	d.components = append(d.components, d.InstalledOf(names...)...)
	d.reasons = append(d.reasons, fmt.Sprintf("%s %s → %s", what, from, to))
	return true
}

// cannotDowngrade keeps the restored data from an API server that cannot be stopped, and may be the newer one.
func cannotDowngrade(b *graph.Builder, downgrades []*hostDowngrade) string {
	if !slices.ContainsFunc(downgrades, func(d *hostDowngrade) bool { return d.controlPlane }) {
		return ""
	}
	var problems []string
	for _, h := range b.Plane {
		if !h.HoldsRole(spec.RoleControlPlane) || h.Wanted == nil || h.Presence == world.Blank {
			continue
		}
		problems = append(problems, problemsOn(h, h.OnHold(), h.OutOfReach(), h.Masked())...)
	}
	if len(problems) == 0 {
		return ""
	}
	return "undoing an upgrade needs every control-plane host of the cluster file, and goes on when they are ready:\n" +
		strings.Join(problems, "\n")
}

// stageDowngrades brings the older binaries while the newer ones still run.
func stageDowngrades(b *graph.Builder, downgrades []*hostDowngrade) {
	var staged []*step.Step
	for _, d := range downgrades {
		fetch := converge.StageBinaries(b, d.Host, converge.HostDrifts(b, d.Host, d.components...))
		if fetch != nil {
			staged = append(staged, b.Emit(d.Host, &step.Step{
				Op:     &op.Stage{Components: d.components},
				Reason: "put the older binaries beside the running ones",
				Work:   d.work,
			}, fetch))
		}
	}
	b.Await(staged...)
}

// downgrade comes before the data is replaced, so that no newer component ever runs on it. Kubelets are stopped
// and not drained: there is no API to drain through, and the restored data says anew which pods run where.
func downgrade(b *graph.Builder, downgrades []*hostDowngrade) {
	var steps []*step.Step
	for _, d := range downgrades {
		steps = append(steps, b.Emit(d.Host, &step.Step{
			Op:     &op.Downgrade{Components: d.components},
			Reason: strings.Join(d.reasons, ", "),
			Work:   d.work,
		}, b.Chain))
	}
	b.Await(steps...)
}
