package guard

import (
	"cmp"
	"fmt"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// maxKubeletLag is how many minor versions a kubelet may be behind the API servers.
const maxKubeletLag = 3

func versionSkew(c Change) (objections []Objection) {
	problems := map[string][]string{}
	var order []string
	note := func(h Host, format string, args ...any) {
		problem := fmt.Sprintf(format, args...)
		if problems[problem] == nil {
			order = append(order, problem)
		}
		problems[problem] = append(problems[problem], h.Entry.Name)
	}
	kubernetes, etcd := c.Target.Kubernetes.Version, c.Target.Etcd.Version
	series := c.Target.Kubernetes.Series()
	var restore state.Restore
	if c.State.Cluster.Restore != nil {
		restore = *c.State.Cluster.Restore
	}
	for _, h := range c.Hosts {
		running := h.Record.Versions
		if h.Record.Roles[spec.RoleControlPlane].Serves() {
			if problem := minorJump("Kubernetes", running.ControlPlane, kubernetes, restore.Kubernetes); problem != "" {
				note(h, "%s", problem)
			}
		}
		if h.Record.Node && spec.IsNode(h.Wanted) && !h.Blank && kubernetes.Minor-running.Node.Minor > maxKubeletLag {
			note(h, "A kubelet at %s would be more than %d minor versions behind %s, which Kubernetes does not "+
				"support. Let the last upgrade finish first, or remove the host", running.Node,
				maxKubeletLag, kubernetes)
		}
		if !h.Record.Roles[spec.RoleEtcd].Serves() {
			continue
		}
		// A file that names etcd's version has been checked by itself.
		if etcd.IsZero() {
			if refusal := series.RefusesEtcd(running.Etcd); refusal != "" {
				note(h, "%s. Set etcd.version to %s or later", refusal, series.Etcd)
			}
			continue
		}
		problem := cmp.Or(minorJump("etcd", running.Etcd, etcd, restore.Etcd), etcdPatchTooOld(running.Etcd, etcd))
		if problem != "" {
			note(h, "%s", problem)
		}
	}
	for _, problem := range order {
		objections = append(objections,
			refuse("version-skew", problems[problem], "On %s: %s.", List(problems[problem]), problem)...)
	}
	return objections
}

// etcdPatchTooOld says why the next minor release cannot follow this patch release, if it cannot.
func etcdPatchTooOld(running, target spec.Version) string {
	before36, before37 := spec.Version{Major: 3, Minor: 5, Patch: 26}, spec.Version{Major: 3, Minor: 6, Patch: 11}
	switch {
	case target.Minor == 6 && running.Compare(before36) < 0:
		return fmt.Sprintf("etcd %s to %s can bring back removed members and fail. Go to %s or a later 3.5 first",
			running, target, before36)
	case target.Minor == 7 && running.Compare(before37) < 0:
		return fmt.Sprintf("etcd does not support a rolling upgrade from %s to %s. Go to %s or a later 3.6 first",
			running, target, before37)
	}
	return ""
}

// minorJump allows a downgrade only to the release that a restore in progress goes back to.
func minorJump(project string, running, target, restored spec.Version) string {
	switch {
	case target.Major != running.Major || target.Minor > running.Minor+1:
		return fmt.Sprintf("%s %s to %s skips a minor version, and with it the migration of stored data. "+
			"Go to %d.%d first, and let it finish",
			project, running, target, running.Major, running.Minor+1)
	case target.Minor < running.Minor && (restored.IsZero() || restored.Minor != target.Minor):
		return fmt.Sprintf("%s %s to %s is a minor downgrade, and the older release may not read what the newer has "+
			"stored. Stay on %d.%d; or to undo the upgrade, keep this commit and run `keelson snapshot restore NAME` "+
			"with a snapshot that `keelson snapshot list` shows as taken under %d.%d",
			project, running, target, running.Major, running.Minor, target.Major, target.Minor)
	}
	return ""
}
