package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"keelson.dev/keelson/spec"
)

// Check says what is wrong with a state that was read.
func (s *State) Check() error {
	if s.Hosts == nil {
		return errors.New("it has no hosts field")
	}
	whole := Change{Cluster: &s.Cluster, Accepted: s.Accepted, Hosts: make(map[string]*Host, len(s.Hosts))}
	for name, host := range s.Hosts {
		whole.Hosts[name] = &host
	}
	return whole.Check()
}

// Check looks at each record alone, so sound changes keep a sound state sound.
func (c Change) Check() error {
	if c.Cluster != nil {
		if err := c.Cluster.check(); err != nil {
			return err
		}
	}
	if c.Accepted != nil && c.Accepted.Spec == nil {
		return errors.New("the accepted commit has no spec")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		if host := c.Hosts[name]; host != nil {
			if err := host.check(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c Cluster) check() error {
	phases := []Phase{"", Creating, Running, RollingBack, RolledBack, Destroying, Destroyed, Returned}
	switch {
	case !slices.Contains(phases, c.Phase):
		return fmt.Errorf("the phase %q is unknown", c.Phase)
	case c.Phase.Exists() && c.ID == "":
		return fmt.Errorf("the cluster is %s, but has no ID", c.Phase)
	case c.Generation < 0 || c.KeyGeneration < 0:
		return errors.New("a generation is negative")
	}
	return c.Adoption.check()
}

func (h Host) check(name string) error {
	if h.Entry.Name != name {
		return fmt.Errorf("the record of host %q is named %q", name, h.Entry.Name)
	}
	for role, status := range h.Roles {
		if !slices.Contains(spec.Roles(), role) {
			return fmt.Errorf("host %q has the unknown role %q", name, role)
		}
		if !slices.Contains([]RoleStatus{Founding, Joining, Up, Active, Leaving, Aborted}, status) {
			return fmt.Errorf("host %q has the unknown status %q as %s", name, status, role)
		}
	}
	return h.Takeover.check(name)
}
