package diff_test

import (
	"errors"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func (c *cluster) remove(s *step.Step, o *op.Remove, m *machine) error {
	if err := c.mayRemove(s, m); err != nil {
		return err
	}
	if e := c.memberFor(s.Machine.Entry); s.Role == spec.RoleEtcd && !o.Teardown && e != nil {
		if alive, voters := c.votes(e); !c.quorate() || 2*alive <= voters {
			return breach("its removal loses quorum")
		}
		if err := c.keepsAPI(s, m); err != nil {
			return err
		}
		if s.APIServer == op.APIServerStops {
			m.stop(component.APIServer)
		}
		c.members = slices.DeleteFunc(c.members, func(other *member) bool { return other == e })
		if c.cut() {
			return errCut
		}
	}
	if s.Role != "" {
		delete(m.joined, s.Role)
	}
	if e := c.memberOn(m); e != nil && !s.Absent && !o.Teardown && c.state.Cluster.Phase == state.Running &&
		c.state.Cluster.Restore == nil && slices.Contains(o.Components, component.Etcd) {
		return breach("it wipes a member that has not left etcd")
	}
	if !s.Absent {
		for _, name := range slices.DeleteFunc(slices.Clone(o.Components), func(name component.Name) bool {
			return name == component.Identity
		}) {
			if o.OnlyStop {
				delete(m.disk.Units, name.Unit())
				continue
			}
			component.Forget(&m.disk, name)
			if name == component.Etcd {
				if m.data != 0 {
					m.aside = c.snapshots + 1
				}
				m.loseData()
			}
		}
	}
	if o.Unregister && !o.Teardown {
		if !c.apiUp() {
			return errNoAPI
		}
		delete(c.nodes, s.Host)
	}
	switch {
	case s.Absent, o.OnlyStop:
	case o.Final:
		m.reinstall()
	default:
		c.install(s, m, component.Identity)
	}
	return nil
}

// mayRemove judges whether a commit or a request stands behind a removal.
func (c *cluster) mayRemove(s *step.Step, m *machine) error {
	host, listed := c.planned.Spec.Host(s.Host)
	o, byCommit := s.Op.(*op.Remove)
	if !listed || host.Address != m.address.String() || !byCommit || o.Teardown {
		return nil
	}
	for _, role := range host.Roles {
		reimaged := role == spec.RoleEtcd && host.Image != "" && host.Image != s.Machine.Image
		if m.joined[role] && (role == s.Role || o.Final) && !reimaged {
			return breach("no commit takes " + string(role) + " from it")
		}
	}
	return nil
}

// purgeLeftover judges the deletion of what a former member has moved aside.
func (c *cluster) purgeLeftover(leftover state.Leftover) error {
	m := c.at(leftover.Host.Address)
	live := c.state.Cluster.Phase.Exists() && c.state.Cluster.ID == leftover.ClusterID
	switch {
	case !m.reachable():
		return errors.New("no route to host")
	case !live && !leftover.Purge:
		return breach("nobody asked for the deletion of a destroyed cluster's data")
	case live && c.memberOn(m) != nil:
		return breach("it deletes the snapshots of a member")
	case live && c.snapshots < m.aside:
		return breach("it deletes etcd's data before a newer snapshot is held")
	}
	m.aside = 0
	return nil
}
