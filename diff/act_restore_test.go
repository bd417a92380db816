package diff_test

import (
	"errors"
	"slices"
	"strconv"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func (c *cluster) requestRecovery(from string) {
	c.state.Cluster.Restore = &state.Restore{From: from, Token: "t" + strconv.FormatInt(c.now.Unix(), 10)}
}

// limitVersions has the restore go back to these releases. "-" or nothing stands for none.
func (c *cluster) limitVersions(kubernetes, etcd string) {
	restore := c.state.Cluster.Restore
	restore.Kubernetes, _ = spec.ParseVersion(kubernetes)
	restore.Etcd, _ = spec.ParseVersion(etcd)
}

func (c *cluster) actOnWayBack(s *step.Step) error {
	switch s.Op.(type) {
	case *op.ResetTrust:
		return c.resetTrust()
	case *op.RefreshPods:
		return unless(c.apiUp(), errNoAPI)
	}
	m := c.at(s.Machine.Entry.Address)
	if err := c.mayTouch(s, m); err != nil || s.Absent {
		return err
	}
	if o, is := s.Op.(*op.Downgrade); is {
		component.ForgetReleases(&m.disk, o.Components)
		return nil
	}
	if m.runs(component.Etcd) {
		return breach("it copies the data of a member that runs")
	}
	return unless(m.data != 0, errors.New("it has no etcd data"))
}

// resetTrust is the last moment of a restore, and so judges what could start on its data.
func (c *cluster) resetTrust() error {
	limit := c.state.Cluster.Restore.Kubernetes
	for _, m := range c.machines {
		for _, name := range component.OfRole(spec.RoleControlPlane) {
			if m.reachable() && !limit.IsZero() && m.disk.Stamps[string(name)].Version.Minor > limit.Minor {
				return breach("a newer control plane could start on the restored data")
			}
		}
	}
	return unless(c.quorate(), errNoQuorum)
}

// recoverMember leaves the machine's member as the only one.
func (c *cluster) recoverMember(_ *step.Step, m *machine) error {
	i := slices.IndexFunc(c.members, func(e *member) bool { return e.id == m.data })
	if i < 0 {
		return breach("it recovers from data that is no member's")
	}
	c.members = []*member{c.members[i]}
	c.members[0].learner = false
	return nil
}
