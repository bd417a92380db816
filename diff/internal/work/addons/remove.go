package addons

import (
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// takeDown removes the add-ons and releases that have left the commit. One that uses another's kinds or namespace goes
// first, while the controller that must finalize its objects still runs.
func (s *survey) takeDown(after *step.Step, done map[string]progress) {
	units := slices.DeleteFunc(s.sorted(), func(u *unit) bool { return u.listed && len(u.former) == 0 })
	steps, stuck := map[*unit]*step.Step{}, map[*unit]bool{}
	var remove func(u *unit)
	remove = func(u *unit) {
		if _, begun := steps[u]; begun {
			return
		}
		steps[u] = nil
		needs, waiting := []*step.Step{after}, obstacle.Obstacle{}
		for _, user := range units {
			if user != u && user.standsOn(u) {
				remove(user)
				needs = append(needs, steps[user])
				if stuck[user] {
					waiting = obstacle.WaitingFor("the add-on %s has to go first", user.Name)
				}
			}
		}
		for _, successor := range s.successors(u) {
			needs = append(needs, done[successor].applied)
			if done[successor].stuck {
				waiting = obstacle.WaitingFor("its release stays until the add-on %s, which replaces it, is deployed; "+
					"if the two cannot run side by side, remove the old one in a commit of its own", successor)
			}
		}
		steps[u], stuck[u] = s.remove(u, waiting, s.Gate(needs...))
	}
	for _, u := range units {
		remove(u)
	}
}

// successors names the add-ons that replace a unit's former releases: the unit itself, and those that take over its
// objects.
func (s *survey) successors(u *unit) (names []string) {
	if len(u.former) == 0 {
		return nil
	}
	if u.listed {
		names = append(names, u.Name)
	}
	for _, entry := range u.entries {
		if owner, wanted := s.owner[entry.ObjectID]; wanted && owner != builtin && !slices.Contains(names, owner) {
			names = append(names, owner)
		}
	}
	return names
}

func (u *unit) standsOn(other *unit) bool {
	var needs foundations
	for _, entry := range u.entries {
		needs.add(entry.ObjectID)
	}
	return slices.ContainsFunc(other.entries, func(entry state.Object) bool { return needs.has(entry.ObjectID) })
}

func (s *survey) remove(u *unit, waiting obstacle.Obstacle, after *step.Step) (last *step.Step, stuck bool) {
	for _, id := range u.former {
		if s.held(u, waiting, s.cannotDrop(u)) {
			return last, true
		}
		last = s.dropRelease(u, id, after, last)
	}
	if u.listed {
		return last, false
	}
	s.holdUnreadable(u)
	if pruned, stuck := s.applyObjects(u, waiting, s.Gate(after, last)); pruned != nil || stuck {
		return pruned, stuck
	}
	return last, false
}

// dropRelease uninstalls a release, or hands it back to Helm.
func (s *survey) dropRelease(u *unit, id state.ReleaseID, needs ...*step.Step) *step.Step {
	prune, forget := s.leaving(u)
	outside := func(entry state.Object) bool { return entry.Release != id }
	if s.uninstalls(id) {
		prune = s.stillListed(slices.DeleteFunc(prune, outside))
		work := &op.Uninstall{ReleaseWork: s.releaseWork(u, id), Prune: prune}
		return s.emit(u, work, "uninstall the release "+string(id), s.removals(prune), needs...)
	}
	work := &op.Addons{Name: u.Name, Releases: map[state.ReleaseID]*state.Release{id: nil}}
	for _, entry := range slices.DeleteFunc(forget, outside) {
		work.Relist.Drop = append(work.Relist.Drop, entry.ObjectID)
	}
	reason := "hand the release " + string(id) + " back to Helm, and delete nothing"
	if !s.release(id).Keep {
		reason += ", since Keelson did not install it"
	}
	return s.emit(u, work, reason, nil, needs...)
}
