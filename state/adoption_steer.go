package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNoAdoption is the answer to a request that steers an adoption where there is none.
var ErrNoAdoption = errors.New("no adoption is under way")

// Adopt asks for just these hosts to be taken over, or with none, for all. It turns an undo round, and has a host
// that went back tried again.
func (s *State) Adopt(names []string) (Change, error) {
	adoption := s.Cluster.Adoption
	if adoption == nil {
		return Change{}, fmt.Errorf("%w: the cluster is Keelson's already, and `keelson reconcile` looks after it",
			ErrNoAdoption)
	}
	inheritance := s.HostsAt(Inherited, Swapping, Swapped, TakenOver, Returning)
	for _, name := range names {
		if !slices.Contains(inheritance, name) {
			return Change{}, fmt.Errorf("%s is not a host that comes from %s; those are %s",
				name, adoption.Installer, strings.Join(inheritance, ", "))
		}
	}
	if adoption.Course == Finishing {
		return Change{}, nil
	}
	change := s.steer(Adopting)
	for _, name := range inheritance {
		record := s.Hosts[name]
		asked := len(names) == 0 || slices.Contains(names, name)
		if asked && record.Takeover.Stage == Returning {
			record.Takeover.Stage = Swapping
		}
		record.Takeover.Asked = asked
		record.Failures = record.Failures.dueNow()
		change.Hosts[name] = &record
	}
	return change, nil
}

// UndoAdoption asks for every host to be given back to the old installer.
func (s *State) UndoAdoption() (Change, error) {
	adoption := s.Cluster.Adoption
	switch own := s.HostsAt(""); {
	case s.Cluster.Phase == Returned:
		return Change{}, nil
	case adoption == nil:
		return Change{}, fmt.Errorf("%w, so there is nothing to undo", ErrNoAdoption)
	case adoption.Course == Finishing:
		return Change{}, fmt.Errorf("`keelson adopt finish` has begun to delete the files of %s, so there is no way "+
			"back; let `keelson reconcile --once` complete it", adoption.Installer)
	case adoption.UndoEnded != "":
		return Change{}, fmt.Errorf("undo ended when %s, since the records of %s no longer fit the cluster; "+
			"go on with `keelson adopt` and `keelson adopt finish`", adoption.UndoEnded, adoption.Installer)
	case s.Cluster.Restore != nil:
		return Change{}, errUnfinishedRestore
	case len(own) > 0:
		return Change{}, fmt.Errorf("there is no installation of %s to go back to on %s, which Keelson has set up "+
			"since; first remove what is new with a commit", adoption.Installer, strings.Join(own, ", "))
	}
	change := s.steer(Undoing)
	for name, record := range s.Hosts {
		record.Takeover.Asked = false
		record.Failures = record.Failures.dueNow()
		change.Hosts[name] = &record
	}
	return change, nil
}

// FinishAdoption asks for what is left of the old installer to be deleted.
func (s *State) FinishAdoption() (Change, error) {
	adoption := s.Cluster.Adoption
	switch left := s.HostsAt(Inherited, Swapping, Swapped, Returning); {
	case adoption == nil:
		return Change{}, fmt.Errorf("%w, so there is nothing to finish", ErrNoAdoption)
	case len(left) > 0:
		return Change{}, fmt.Errorf("not every host is adopted; first run `keelson adopt` for %s, or take out of the "+
			"cluster file any that is gone for good", strings.Join(left, ", "))
	case adoption.Course == Undoing:
		return Change{}, errors.New("the adoption is being undone; to keep the cluster, run `keelson adopt` first")
	case s.Cluster.Restore != nil:
		return Change{}, errUnfinishedRestore
	}
	return s.steer(Finishing), nil
}

// AdoptionForbids says why a request must wait until the adoption has ended, if it must.
func (s *State) AdoptionForbids(request Request) error {
	adoption := s.Cluster.Adoption
	const remedy = "run `keelson adopt finish` first"
	switch {
	case adoption == nil:
	case request.Kind == RequestDestroy:
		return fmt.Errorf("the cluster is being adopted from %s; %s, or give it back with `keelson adopt undo`",
			adoption.Installer, remedy)
	case request.Kind == RequestRotate && len(request.Keys) > 0:
		return fmt.Errorf("the components of %s would not know the new keys; %s", adoption.Installer, remedy)
	case request.Kind == RequestReboot:
		if i := slices.IndexFunc(request.Hosts, func(name string) bool { return s.Hosts[name].Inherited() }); i >= 0 {
			return fmt.Errorf("%s is still managed by %s; run `keelson adopt %[1]s` first, or reboot it yourself",
				request.Hosts[i], adoption.Installer)
		}
	}
	return nil
}

var errUnfinishedRestore = errors.New("a restore is unfinished; `keelson status` shows it")

func (s *State) steer(course Course) Change {
	cluster := s.Cluster.WithAdoption(func(a *Adoption) { a.Course = course })
	cluster.Failures = cluster.Failures.dueNow()
	return Change{Cluster: &cluster, Hosts: map[string]*Host{}}
}

func (r Request) steerAdoption(current *State) (Change, error) {
	switch r.Kind {
	case RequestAdoptUndo:
		return current.UndoAdoption()
	case RequestAdoptFinish:
		return current.FinishAdoption()
	default:
		return current.Adopt(r.Hosts)
	}
}

// AgainstAdoption says why the request does not fit the adoption that the state has, or lacks.
func (r Request) AgainstAdoption(current *State) error {
	if !r.Kind.SteersAdoption() {
		return current.AdoptionForbids(r)
	}
	_, err := r.steerAdoption(current)
	return err
}
