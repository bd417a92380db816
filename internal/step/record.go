package step

import (
	"cmp"
	"slices"
	"time"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Begin is the intent that must be on disk before the step touches anything.
func (s *Step) Begin(current *state.State) state.Change {
	if s.Action == Addons {
		return s.beginAddons(current)
	}
	change := s.beginOnHost(current)
	if restore := current.Cluster.Restore; restore != nil && restore.Cancellable && s.disturbsForRestore() {
		cluster, begun := current.Cluster, *restore
		begun.Cancellable, begun.Previous = false, nil
		cluster.Restore = &begun
		change.Cluster = &cluster
	}
	if s.Ceph.Wiped {
		change.Cluster = StorageEdit(func(work *state.Storage) { work.Wiped = true }).On(current, s.Host).Cluster
	}
	// Once the machine has this marker again, a debt that was kept would have it wiped.
	if own := (state.Debt{ClusterID: current.Cluster.ID, Host: s.Machine.Entry}); s.Action == Prepare && slices.ContainsFunc(current.Cluster.Owed, own.Same) {
		change.Cluster = withoutDebt(*cmp.Or(change.Cluster, &current.Cluster), own)
	}
	if destruction := current.Cluster.Destruction; s.Teardown && destruction != nil && destruction.From != "" {
		cluster := *cmp.Or(change.Cluster, &current.Cluster)
		cluster.Destruction = &state.Destruction{SkipHooks: destruction.SkipHooks, Request: destruction.Request}
		change.Cluster = &cluster
	}
	if cluster := current.Cluster; s.Action == Purge && !cluster.Phase.Exists() && cluster.Destruction != nil {
		cluster.Destruction = nil
		change.Cluster = &cluster
	}
	return change
}

func (s *Step) disturbsForRestore() bool {
	if s.Action == Remove || s.Action == Clean {
		return s.Work == state.WorkRestore
	}
	return slices.Contains([]Action{Stop, Downgrade, Recover, Restore}, s.Action)
}

func withoutDebt(cluster state.Cluster, debt state.Debt) *state.Cluster {
	cluster.Owed = slices.DeleteFunc(slices.Clone(cluster.Owed), debt.Same)
	return &cluster
}

func (s *Step) beginOnHost(current *state.State) state.Change {
	host, known := current.Hosts[s.Host]
	if s.Debt != nil || !known && s.Action != Prepare {
		return state.Change{}
	}
	switch {
	case s.Action == Prepare:
		host = s.claim(host, current.Cluster.Phase)
	case s.Action == Remove && host.Roles[s.Role] != state.Aborted:
		host = host.With(s.Role, state.Leaving)
	case s.Action == Reboot:
		host.RebootFrom = s.BootID
	case s.Owes == "":
		return state.Change{}
	}
	if s.Owes != "" && !slices.Contains(host.Owes, s.Owes) {
		host.Owes = append(slices.Clone(host.Owes), s.Owes)
	}
	return s.put(host)
}

func (s *Step) claim(host state.Host, phase state.Phase) state.Host {
	host.Entry, host.PodCIDR, host.Image = s.Machine.Entry, s.Machine.PodCIDR, s.Machine.Image
	host.Claimed, host.Node = true, host.Node || spec.IsNode(s.Roles)
	for _, role := range s.Roles {
		switch status := host.Roles[role]; {
		case status == state.Up || status == state.Founding:
		case phase == state.Creating:
			host = host.With(role, state.Founding)
		default:
			host = host.With(role, state.Joining)
		}
	}
	return s.pin(host)
}

// pin records the versions that the step renders with.
func (s *Step) pin(host state.Host) state.Host {
	host.Versions = state.Versions{Etcd: s.Machine.EtcdVersion, ControlPlane: s.Machine.ControlPlaneVersion, Node: s.Machine.AgentVersion}
	return host
}

// beginAddons lists objects before they exist, so that none is ever left behind unknown.
func (s *Step) beginAddons(current *state.State) state.Change {
	objects, listed := slices.Clone(current.Objects), map[state.ObjectID]bool{}
	for _, object := range objects {
		listed[object.ObjectID] = true
	}
	for _, object := range s.Apply {
		if !listed[object.ObjectID] {
			objects = append(objects, state.Object{ObjectID: object.ObjectID, Addon: object.Addon, Keep: object.Keep})
		}
	}
	return state.Change{Objects: &objects}
}

// Done is the outcome of the step's success.
func (s *Step) Done(current *state.State, now time.Time) state.Change {
	change := s.done(current, now)
	if s.Leftover == nil {
		return change
	}
	cluster := *cmp.Or(change.Cluster, &current.Cluster)
	switch {
	case s.Action == Purge:
		cluster = cluster.WithoutLeftover(*s.Leftover)
	case s.Debt != nil:
		cluster = cluster.WithLeftoverMoved(s.Debt.Host, *s.Leftover)
	default:
		cluster = cluster.WithLeftover(*s.Leftover)
	}
	change.Cluster = &cluster
	return change
}

func (s *Step) done(current *state.State, now time.Time) state.Change {
	if edit := s.storageDone(); edit != nil {
		return edit.On(current, s.Host)
	}
	cluster := current.Cluster
	host, known := current.Hosts[s.Host]
	switch {
	case s.Action == Addons:
		return state.Change{Objects: &s.Inventory}
	case s.Action == RefreshPods:
		cluster.Refresh = nil
		return state.Change{Cluster: &cluster}
	case s.Concludes:
		staleCaches := cluster.Restore.Bump == 0 || cluster.Refresh != nil && cluster.Refresh.StaleCaches
		cluster.Refresh = &state.Refresh{Since: now, StaleCaches: staleCaches}
		cluster.Restored, cluster.Restore, cluster.PruneNodes = cluster.Restore.Token, nil, true
		return state.Change{Cluster: &cluster}
	case s.Debt != nil && !s.KeepsDebt:
		return state.Change{Cluster: withoutDebt(cluster, *s.Debt)}
	case s.Debt != nil || !known:
		return state.Change{}
	}
	switch s.Action {
	case Add:
		host = host.With(s.Role, state.Up)
		host.Rewound = host.Rewound && !s.RenewsMember()
	case Restore:
		host.Rewound = false
	case Verify:
		return s.verified(host, cluster)
	case Upgrade, Downgrade:
		host = s.pin(host)
	case Defragment:
		host.Defragmented = now
	case Reboot:
		host.Reboot, host.RebootFrom, host.RebootRequest = false, "", ""
	case Remove, Clean:
		return s.removed(host, cluster, now)
	case Hook, Gate:
		// What is owed afterwards also says that the hooks before have run.
		switch host.Owes = slices.Clone(host.Owes); {
		case slices.Contains(s.Pre, spec.PreUpgrade):
			host.Owes = append(host.Owes, spec.PostUpgrade)
		case slices.Contains(s.Pre, spec.PreDestroy):
			host.Owes = append(host.Owes, spec.PostDestroy)
		case slices.Contains(s.Pre, spec.PreRemove):
			host.Owes = append(host.Owes, spec.PostRemove)
		case len(s.Post) == 0:
			return state.Change{}
		default:
			host.Owes = slices.DeleteFunc(host.Owes, func(event spec.Event) bool { return slices.Contains(s.Post, event) })
		}
	default:
		return state.Change{}
	}
	return s.put(host)
}

func (s *Step) verified(host state.Host, cluster state.Cluster) state.Change {
	for _, role := range s.Roles {
		host = host.With(role, state.Active)
	}
	change := s.put(host)
	if cluster.Phase == state.Creating && slices.Contains(s.Roles, spec.RoleControlPlane) {
		cluster.Phase = state.Running
		change.Cluster = &cluster
	}
	return change
}

func (s *Step) removed(host state.Host, cluster state.Cluster, now time.Time) state.Change {
	host = host.With(s.Role, "")
	host.Node = host.Node && !s.Unregister
	if !s.Final {
		return s.put(host)
	}
	change := state.Change{Hosts: map[string]*state.Host{s.Host: nil}}
	if failure, failed := host.Failures[state.WorkJoin]; failed {
		// A host that was rolled back keeps its back-off.
		change = s.put(state.Host{Entry: host.Entry, Failures: state.Failures{state.WorkJoin: failure}})
	}
	if s.Owed {
		debt := state.Debt{ClusterID: cluster.ID, Host: host.Entry, DataDirs: s.Layout.Spec.DataDirs, Since: now}
		cluster.Owed = append(slices.DeleteFunc(slices.Clone(cluster.Owed), debt.Same), debt)
		change.Cluster = &cluster
	}
	return change
}

// Fail is the outcome of the step's failure.
func (s *Step) Fail(current *state.State, cause string, now time.Time) state.Change {
	cluster := current.Cluster
	host, known := current.Hosts[s.Host]
	switch {
	case s.Debt != nil:
		cluster.Owed = slices.Clone(cluster.Owed)
		if i := slices.IndexFunc(cluster.Owed, s.Debt.Same); i >= 0 {
			cluster.Owed[i].Failures = cluster.Owed[i].Failures.With(s.Work, cause, now)
		}
		return state.Change{Cluster: &cluster}
	case !known || slices.Contains([]state.Work{state.WorkRestore, state.WorkStorage, state.WorkPurge, state.WorkEtcd}, s.Work):
		cluster.Failures = cluster.Failures.With(s.Work, cause, now)
		return state.Change{Cluster: &cluster}
	}
	host.Failures = host.Failures.With(s.Work, cause, now)
	if s.Work == state.WorkJoin {
		for _, role := range host.Held() {
			if status := host.Roles[role]; status != state.Active && status != state.Leaving {
				host = host.With(role, state.Aborted)
			}
		}
	}
	if s.Action == Reboot {
		host.RebootFrom = ""
	}
	return s.put(host)
}

func (s *Step) put(host state.Host) state.Change {
	return state.Change{Hosts: map[string]*state.Host{s.Host: &host}}
}
