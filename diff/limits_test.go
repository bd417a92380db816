package diff_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// interrupts says by the model, and not by the step's declared effects, whether it disturbs a machine's workloads.
func (c *cluster) interrupts(s *step.Step) bool {
	m := c.at(s.Machine.Entry.Address)
	restarts := func(name component.Name) bool {
		drift := c.drift(s, m, name)
		// An old disk can bring back an API server that knows only etcd's former members.
		have, _ := c.basis.Seen.Member(c.basis.State, s.Host)
		works := m.runs(name) && have.Unhealthy[string(name)] == ""
		return works && drift.Changed && drift.Restart && !drift.Reloads && name != component.Snapshots
	}
	switch o := s.Op.(type) {
	case *op.Drain, *op.Reimage, *op.LeaveRoutes, *op.TakePlugin, *op.LeavePlugin, *op.Swap, *op.GiveBack:
		return true
	case *op.Reboot:
		return !s.Absent
	case *op.Stage:
		return len(o.Packages) > 0
	case *op.Configure:
		return slices.ContainsFunc(o.Components, restarts)
	case *op.Upgrade:
		return slices.ContainsFunc(o.Components, restarts)
	}
	return false
}

// wasWell reports whether the plan found the host at work, with no change to it half done.
func (c *cluster) wasWell(name string) bool {
	record, node := c.basis.State.Hosts[name], c.basis.Seen.Nodes[name]
	have, answered := c.basis.Seen.Member(c.basis.State, name)
	if record.Inherited() {
		answered = record.Takeover.Stage == state.Inherited && have.Access == facts.Reachable
	}
	for _, stamp := range have.Stamps {
		answered = answered && stamp.Digest != ""
	}
	settled := !slices.ContainsFunc(record.Held(), func(role spec.Role) bool {
		return record.Roles[role] != state.Active
	})
	parked := len(c.basis.State.Cluster.Storage[name].Parked) > 0
	return answered && settled && node.Ready && !node.Cordoned && len(record.PendingHooks) == 0 && !parked
}

// keepsLimits judges a step against holds, the maintenance window and rollout.maxUnavailable.
// ready are the steps that could run beside it.
func (c *cluster) keepsLimits(s *step.Step, ready []*step.Step) error {
	cluster, before := c.planned.Spec, c.basis.State.Cluster
	restoring := before.Restore != nil || before.PruneNodes || before.Refresh != nil
	if c.stale || before.Phase != state.Running || restoring || s.Machine.Entry.Name == "" {
		return nil
	}
	entry, _ := cluster.Host(s.Host)
	switch s.Op.(type) {
	case *op.Renew, *op.FinishCleanup, *op.CephStart, *op.CephWait:
		// These keep a host from harm, or finish what was begun before the hold.
	default:
		if entry.Hold && entry.Address == s.Machine.Entry.Address {
			return breach("the host is on hold")
		}
	}
	if step.Is[*op.Label](s) && !c.nodes[s.Host].Cordoned {
		for _, taint := range s.Machine.NodeMeta().Taints {
			if taint.Effect == spec.NoExecute && !slices.Contains(c.nodes[s.Host].Meta.Taints, taint) {
				return breach("it evicts pods without a drain")
			}
		}
	}
	disturbs := func(s *step.Step) bool { return s.Machine.Entry.Name != "" && c.wasWell(s.Host) && c.interrupts(s) }
	if !disturbs(s) {
		return nil
	}
	if cluster.Maintenance != nil && !c.basis.Seen.Etcd.OutOfSpace() {
		if opens, _ := cluster.Maintenance.Next(c.basis.Now); opens.After(c.basis.Now) {
			return breach("the maintenance window is closed")
		}
	}
	if s.Work != state.WorkRollout || s.Role != "" || !c.isWorker(s.Host) || c.nodes[s.Host].Cordoned {
		return nil
	}
	workers, down := 0, map[string]bool{}
	for name, record := range c.state.Hosts {
		if record.Roles[spec.RoleWorker] == state.Active {
			workers++
		}
		if c.isWorker(name) && (c.nodes[name].Cordoned || !c.reports(c.at(record.Entry.Address))) {
			down[name] = true
		}
	}
	for _, other := range ready {
		if other.Work == state.WorkRollout && other.Role == "" && c.isWorker(other.Host) && disturbs(other) {
			down[other.Host] = true
		}
	}
	if len(down) > cluster.Rollout.MaxUnavailable.Of(workers) {
		return breach(fmt.Sprintf("%v are unavailable together", slices.Sorted(maps.Keys(down))))
	}
	return nil
}

// isWorker reports whether a host is a worker, and is to stay one.
func (c *cluster) isWorker(name string) bool {
	entry, _ := c.planned.Spec.Host(name)
	return entry.Has(spec.RoleWorker) && c.state.Hosts[name].Roles[spec.RoleWorker] == state.Active
}

func TestSimulationFindsBrokenLimits(t *testing.T) {
	known := newMemo()
	for want, loosen := range map[string]func(*spec.Cluster){
		"the maintenance window is closed": func(c *spec.Cluster) { c.Maintenance = nil },
		"are unavailable together":         func(c *spec.Cluster) { c.Rollout.MaxUnavailable = spec.Share{Amount: 9} },
		"the host is on hold": func(c *spec.Cluster) {
			c.Hosts = slices.Clone(c.Hosts)
			for i := range c.Hosts {
				c.Hosts[i].Hold = false
			}
		},
	} {
		found := false
		for seed := uint64(1); seed <= 2000 && !found; seed++ {
			h := known.history(seed)
			h.compute = func(in diff.Input) *diff.Plan {
				target, loose := *in.Target, *in.Target.Spec
				loosen(&loose)
				target.Spec = &loose
				in.Target = &target
				return h.plan(in)
			}
			err := survive(h, (*history).live)
			found = err != nil && strings.Contains(err.Error(), want)
		}
		if !found {
			t.Errorf("no history ended in %q", want)
		}
	}
}
