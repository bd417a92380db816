package guard

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/spec"
)

func immutable(c Change) (objections []Objection) {
	was, is := c.State.Accepted.Spec, c.Target
	for _, key := range []struct{ name, was, is, why string }{
		{"name", was.Name, is.Name, "This may be another cluster's file"},
		{"network.podCIDR", was.Network.PodCIDR.String(), is.Network.PodCIDR.String(), "Every pod and Node has an address from it"},
		{"network.serviceCIDR", was.Network.ServiceCIDR.String(), is.Network.ServiceCIDR.String(), "Every Service has an address from it"},
		{"network.dnsDomain", was.Network.DNSDomain, is.Network.DNSDomain, "Running pods and their tokens carry it"},
		{"network.plugin", string(was.Network.Plugin), string(is.Network.Plugin), "Running pods would lose their network"},
		{"dataDirs.etcd", was.DataDirs.Etcd, is.DataDirs.Etcd, "etcd would not find its data"},
		{"dataDirs.kubelet", was.DataDirs.Kubelet, is.DataDirs.Kubelet, "Running pods have their volumes there"},
		{"dataDirs.containerd", was.DataDirs.Containerd, is.DataDirs.Containerd, "Running containers have their files there"},
	} {
		if key.was != key.is {
			objections = append(objections, refuse("immutable", []string{key.name},
				"%s changes from %q to %q. %s, so it cannot change after creation. Put it back, or create a new cluster with its own state.", key.name, key.was, key.is, key.why)...)
		}
	}
	return objections
}

func staleCommit(c Change) []Objection {
	if !c.Stale {
		return nil
	}
	return askApproval("stale-commit", []string{c.Commit},
		"Commit %.12s is an ancestor of %.12s, which is applied. It would undo newer changes, as when an old CI job is run again. Run the newest commit, make a revert commit, or approve.",
		c.Commit, c.State.Accepted.Commit)
}

func reimageHook(c Change) []Objection {
	var hosts []string
	for _, h := range c.Hosts {
		hooked := slices.ContainsFunc(c.Target.Hooks, func(hook spec.Hook) bool { return hook.Matches(spec.Reimage, h.Wanted) })
		if h.Wanted != nil && h.Record.Claimed && !h.Blank && h.Entry.Image != "" && h.Entry.Image != h.Record.Image && !hooked {
			hosts = append(hosts, h.Entry.Name)
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	return refuse("reimage-hook", hosts,
		"The image of %s changes, and no hook has `when: reimage` for it. The host would be drained and never come back new. Add the hook, or put the image back.", list(hosts))
}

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
	for _, h := range c.Hosts {
		running := h.Record.Versions
		if h.Record.Roles[spec.RoleControlPlane].Serves() {
			if problem := minorJump("Kubernetes", running.ControlPlane, kubernetes); problem != "" {
				note(h, "%s", problem)
			}
		}
		if h.Record.Node && spec.IsNode(h.Wanted) && !h.Blank && kubernetes.Minor-running.Node.Minor > maxKubeletLag {
			note(h, "A kubelet at %s would be more than %d minor versions behind %s, which Kubernetes does not support. Let the last upgrade finish first, or remove the host", running.Node, maxKubeletLag, kubernetes)
		}
		if !h.Record.Roles[spec.RoleEtcd].Serves() || etcd.IsZero() {
			continue
		}
		if problem := minorJump("etcd", running.Etcd, etcd); problem != "" {
			note(h, "%s", problem)
		} else if safe := (spec.Version{Major: 3, Minor: 5, Patch: 26}); etcd.Minor == 6 && running.Etcd.Compare(safe) < 0 {
			note(h, "etcd %s to %s can bring back removed members and fail. Go to %s or a later 3.5 first", running.Etcd, etcd, safe)
		} else if safe := (spec.Version{Major: 3, Minor: 6, Patch: 11}); etcd.Minor == 7 && running.Etcd.Compare(safe) < 0 {
			note(h, "etcd does not support a rolling upgrade from %s to %s. Go to %s or a later 3.6 first", running.Etcd, etcd, safe)
		}
	}
	for _, problem := range order {
		objections = append(objections, refuse("version-skew", problems[problem], "On %s: %s.", list(problems[problem]), problem)...)
	}
	return objections
}

func minorJump(project string, running, target spec.Version) string {
	switch {
	case target.Major != running.Major || target.Minor > running.Minor+1:
		return fmt.Sprintf("%s %s to %s skips a minor version, and with it the migration of stored data. Go to %d.%d first, and let it finish",
			project, running, target, running.Major, running.Minor+1)
	case target.Minor < running.Minor:
		return fmt.Sprintf("%s %s to %s is a minor downgrade, and the older release may not read what the newer has stored. Stay on %d.%d",
			project, running, target, running.Major, running.Minor)
	}
	return ""
}
