package state

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// namePart is what can stand in the name of a secret.
var namePart = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}$`)

// CheckMeaning reports what no pass leaves behind, and what the planner therefore takes for granted.
// Decoding looks at each record alone; this looks at the whole, with its journal folded in.
func (s *State) CheckMeaning() error {
	if err := s.checkAccepted(); err != nil {
		return err
	}
	if err := s.Cluster.checkMeaning(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Hosts)) {
		if err := s.Hosts[name].checkMeaning(); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(s.Objects, func(object Object) bool { return object.Kind == "" || object.Name == "" }) {
		return errors.New("an add-on's object has no kind or no name")
	}
	return s.checkAdoption()
}

func (s *State) checkAccepted() error {
	phase := s.Cluster.Phase
	switch {
	case s.Accepted == nil && phase.Exists():
		return fmt.Errorf("the cluster is %s, but has no accepted commit", phase)
	case phase == "" && (s.Accepted != nil || len(s.Hosts) > 0):
		return errors.New("it has hosts or an accepted commit, but the cluster has no phase")
	case s.Accepted == nil:
		return nil
	case !namePart.MatchString(s.Accepted.Digest):
		return errors.New("the accepted commit has no valid digest")
	case phase == Running && s.Cluster.Restore == nil && s.Completed != nil && len(s.Hosts) == 0:
		return errors.New("the cluster is running, but has no hosts")
	}
	if err := s.Accepted.Spec.CheckStored(); err != nil {
		return fmt.Errorf("the accepted cluster file: %w", err)
	}
	return nil
}

func (c Cluster) checkMeaning() error {
	switch {
	case c.ID != "" && !namePart.MatchString(c.ID):
		return errors.New("the cluster's ID is not valid")
	case c.Restore != nil && c.Restore.Token == "":
		return errors.New("the restore in progress has no token")
	}
	for _, name := range slices.Sorted(maps.Keys(c.InitialCluster)) {
		if !c.InitialCluster[name].Is4() {
			return fmt.Errorf("the first etcd member %q has no address", name)
		}
	}
	for _, cleanup := range c.Cleanups {
		if cleanup.Host.Name == "" || cleanup.Host.Address == "" || cleanup.ClusterID == "" ||
			!cleanup.DataDirs.Complete() {
			return fmt.Errorf("the pending cleanup of %q lacks its host, its cluster or its directories",
				cleanup.Host.Name)
		}
	}
	return nil
}

func (h Host) checkMeaning() error {
	if h.PodCIDR.Addr().Is6() {
		return fmt.Errorf("the pod CIDR of the host %q is not valid", h.Entry.Name)
	}
	return h.Entry.CheckStored()
}
