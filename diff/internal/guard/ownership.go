package guard

import (
	"slices"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const recoverAdvice = "Check --state, or run `keelson state recover`."

// orphan reports whether the host's marker says that this state should know it, and it does not.
func (c Change) orphan(h Host) bool {
	if !h.Foreign || h.Marker == nil {
		return false
	}
	if cluster := c.State.Cluster; cluster.Phase != "" {
		return h.Marker.ClusterID == cluster.ID && !c.State.Hosts[h.Marker.Name].Claimed
	}
	return h.Marker.ClusterName == c.Target.Name
}

// misplaced reports whether the machine is a member that the file still has, under another entry.
func (c Change) misplaced(h Host) bool {
	return h.Foreign && h.Marker != nil && h.Marker.ClusterID == c.State.Cluster.ID && !c.orphan(h)
}

func stateMissing(c Change) (objections []Objection) {
	var orphans, silent, problems []string
	for _, h := range c.Hosts {
		switch {
		case c.orphan(h):
			orphans = append(orphans, h.Entry.Name)
		case c.State.Cluster.Phase == "" && h.Silent && (h.wants(spec.RoleEtcd) || h.wants(spec.RoleControlPlane)):
			silent, problems = append(silent, h.Entry.Name), append(problems, h.Entry.Name+" ("+h.Problem+")")
		}
	}
	if len(orphans) > 0 {
		objections = refuse("state-missing", orphans,
			"The state does not know %s, but a marker there says that it belongs to a cluster named %s. "+
				"The state is lost or out of date, and going on would give that cluster new keys and break it. %s%s",
			List(orphans), c.Target.Name, lastState(c), recoverAdvice)
	}
	if len(silent) > 0 {
		objections = append(objections, refuse("state-missing", silent,
			"There is no state, and no answer from %s. A cluster may exist there, so Keelson creates one only when "+
				"every etcd and control-plane host answers. Bring them up, or correct their addresses. "+
				"If the cluster exists: %s",
			List(problems), recoverAdvice)...)
	}
	return objections
}

// lastState says where the cluster's state was last seen, if a host knows.
func lastState(c Change) string {
	var newest state.Epoch
	for _, h := range c.Hosts {
		if c.orphan(h) && h.Epoch.Serial > newest.Serial {
			newest = h.Epoch
		}
	}
	if newest.Serial == 0 {
		return ""
	}
	return "The hosts last heard from " + newest.Origin() + ", which a recovery would shut out. "
}

func staleKeys(c Change) []Objection {
	var newer []string
	for _, h := range c.Hosts {
		if h.Marker != nil && h.Marker.ClusterID == c.State.Cluster.ID && h.Marker.KeyGeneration > c.KeyGeneration &&
			c.State.Cluster.Phase.Exists() {
			newer = append(newer, h.Entry.Name)
		}
	}
	if len(newer) == 0 {
		return nil
	}
	return refuse("state-missing", newer,
		"The keys on %s are newer than the state's. The state is an old copy, and going on would put back keys that "+
			"the cluster no longer trusts. %s", List(newer), recoverAdvice)
}

func foreignHost(c Change) (objections []Objection) {
	for _, h := range c.Hosts {
		if h.Foreign && !c.orphan(h) && !c.misplaced(h) {
			objections = append(objections, refuse("foreign-host", []string{h.Entry.Name},
				"%s (%s) is in use: %s. Taking it would destroy what runs there. Correct the address, "+
					"or take the machine out of its cluster and clean it first.%s",
				h.Entry.Name, h.Entry.Address, h.Problem, adoptAdvice(c, h))...)
		}
	}
	return objections
}

func hostRenamed(c Change) (objections []Objection) {
	for _, h := range c.Hosts {
		switch name := h.Entry.Name; {
		case c.misplaced(h):
			objections = append(objections, refuse("host-renamed", []string{name},
				"The machine at %s is the member %s, but the file calls it %s. One machine cannot be two hosts. "+
					"Give each name its own address.",
				h.Entry.Address, h.Marker.Name, name)...)
		case h.Former == nil:
		case slices.Equal(h.Former.Held(), []spec.Role{spec.RoleWorker}) || len(h.Former.Held()) == 0:
			objections = append(objections, askApproval("host-renamed", []string{h.Former.Entry.Name + "→" + name},
				"The machine at %s is the worker %s, and the file now calls it %s. A Node cannot be renamed: "+
					"it would be drained, cleaned and joined again. Keep the old name, or approve.",
				h.Entry.Address, h.Former.Entry.Name, name)...)
		default:
			objections = append(objections, refuse("host-renamed", []string{h.Former.Entry.Name + "→" + name},
				"The machine at %s is the member %s, and the file now calls it %s. It is more than a worker, "+
					"and renaming would wipe it. Keep the old name, or remove the host in one commit and add it in "+
					"the next.",
				h.Entry.Address, h.Former.Entry.Name, name)...)
		}
	}
	return objections
}
