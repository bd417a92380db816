package guard

import (
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	adopting    = "adoption"
	afterFinish = "Put it back, and commit it after `keelson adopt finish`."
)

// adoptAdvice is for a machine of another installer, where the state has no cluster that it could be a stray of.
func adoptAdvice(c Change, h Host) string {
	if h.Marker != nil || c.State.Cluster.Phase.Exists() {
		return ""
	}
	return " To take over a running cluster of kubeadm, Kubespray or RKE with its workloads, run `keelson adopt`."
}

// adoption refuses what the old installer's components could not live with, or could not go back to. It judges only
// what the commit says anew: a host that was dead when its removal was accepted may answer again.
func adoption(c Change) (objections []Objection) {
	if c.State.Cluster.Adoption == nil || c.State.Accepted.Digest == c.Digest {
		return nil
	}
	objections = slices.Concat(changedForAdoption(c), addedInAdoption(c))
	for _, h := range c.Hosts {
		was, listed := c.State.Accepted.Spec.Host(h.Entry.Name)
		switch {
		case !h.Record.Claimed:
		case h.Wanted != nil:
			objections = append(objections, changedInAdoption(c, h)...)
		case listed && facts.EndpointOf(was) == facts.EndpointOf(h.Record.Entry):
			objections = append(objections, removedInAdoption(c, h)...)
		}
	}
	return objections
}

func changedForAdoption(c Change) (objections []Objection) {
	was, is := c.State.Accepted.Spec, c.Target
	otherEtcd := func(h Host) bool {
		return h.Record.Roles[spec.RoleEtcd].Serves() && h.Record.Versions.Etcd != is.Etcd.Version
	}
	for _, key := range []struct {
		name    string
		changes bool
	}{
		{"kubernetes.version", was.Kubernetes.Version != is.Kubernetes.Version},
		{"etcd.version", !is.Etcd.Version.IsZero() && was.Etcd.Version != is.Etcd.Version &&
			slices.ContainsFunc(c.Hosts, otherEtcd)},
		{"network.plugin", was.Network.Plugin != is.Network.Plugin},
		{"network.kubeProxy", *was.Network.KubeProxy != *is.Network.KubeProxy},
	} {
		if key.changes {
			objections = append(objections, refuse(adopting, []string{key.name},
				"The commit changes %s while the cluster is being adopted, and the components of %s would not follow. "+
					afterFinish, key.name, c.State.Cluster.Adoption.Installer)...)
		}
	}
	return objections
}

func addedInAdoption(c Change) []Objection {
	adoption := c.State.Cluster.Adoption
	var added, members []string
	for _, entry := range c.Target.Hosts {
		if entry.Has(spec.RoleEtcd) {
			members = append(members, entry.Name)
		} else if _, listed := c.State.Accepted.Spec.Host(entry.Name); !listed {
			added = append(added, entry.Name)
		}
	}
	switch {
	case len(members) > adoption.Members:
		return refuse(adopting, members,
			"The commit gives etcd %d members, and it had %d when its adoption began. Until that is finished, a "+
				"member can only take the place of one that is down. "+afterFinish, len(members), adoption.Members)
	case len(added) > 0 && adoption.Course == state.Undoing:
		return refuse(adopting, added,
			"The commit adds %s while the cluster is being given back to %s. Add hosts with that installer once it is "+
				"back, or turn round with `keelson adopt`.", List(added), adoption.Installer)
	}
	return nil
}

func changedInAdoption(c Change, h Host) []Objection {
	was, is, name := h.Record.Entry, h.Entry, h.Entry.Name
	var what string
	switch {
	case h.Blank:
		return nil
	case was.Has(spec.RoleEtcd) && !is.Has(spec.RoleEtcd) && !h.Failing && !c.Restoring:
		what = "etcd role"
	case h.Record.Takeover.Stage == "":
		return nil
	case !slices.Equal(was.Roles, is.Roles):
		what = "roles"
	case was.InternalAddress != is.InternalAddress:
		what = "address"
	case h.reimaged():
		what = "image"
	default:
		return nil
	}
	return refuse(adopting, []string{name},
		"The commit changes the %s of %s, which must stay as %s had it while the cluster is being adopted. "+
			afterFinish, what, name, c.State.Cluster.Adoption.Installer)
}

func removedInAdoption(c Change, h Host) []Objection {
	name, installer := h.Entry.Name, c.State.Cluster.Adoption.Installer
	switch {
	case h.Failing || c.Restoring && h.Silent:
	case h.Record.Roles[spec.RoleEtcd].Serves():
		return refuse(adopting, []string{name},
			"The commit removes %s, whose etcd member is not known to be down. While the cluster is being adopted, "+
				"members change only to bring etcd back to health. "+afterFinish, name)
	case h.Record.Inherited():
		return refuse(adopting, []string{name},
			"The commit removes %s, which still runs the components of %s, and Keelson would leave those running. "+
				"First run `keelson adopt %[1]s`, or shut the machine down and wait until its Node is NotReady.",
			name, installer)
	}
	return nil
}
