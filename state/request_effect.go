package state

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// UnnamedRequest is the ID of work that a release before format 3 took on, and whose request it did not note.
const UnnamedRequest = "earlier"

// Effect is what taking the request does to the state at once.
func (r Request) Effect(current *State) Change {
	cluster := current.Cluster
	switch {
	case r.Kind == RequestPause:
		cluster.Paused = &Pause{Since: r.Time, Reason: r.Reason, By: r.By}
	case r.Kind == RequestResume:
		cluster.Paused = nil
	case r.Kind == RequestForget:
		cluster = cluster.Forgetting(r.Hosts)
	case r.Kind == RequestDestroy:
		return current.BeginDestroy(r)
	case r.Kind.SteersAdoption():
		// One that does not fit the state is declined before this.
		change, _ := r.steerAdoption(current)
		return change
	case r.Kind == RequestRotate && len(r.Keys) > 0:
		cluster.RotationRequest = &r
	case r.Kind == RequestReboot:
		change := Change{Hosts: map[string]*Host{}}
		for _, name := range r.Hosts {
			record := current.Hosts[name]
			record.Reboot, record.RebootRequest = true, r.ID
			change.Hosts[name] = &record
		}
		return change
	default:
		return Change{}
	}
	return Change{Cluster: &cluster}
}

// Unfinished lists the requests that have left the inbox, and whose work is still to be done.
func (s *State) Unfinished() (requests []Request) {
	if !s.Cluster.Phase.Exists() && s.Cluster.Destruction == nil {
		return nil
	}
	reboots := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Hosts)) {
		if record := s.Hosts[name]; record.Reboot {
			id := cmp.Or(record.RebootRequest, UnnamedRequest)
			reboots[id] = append(reboots[id], name)
		}
	}
	for id, hosts := range reboots {
		requests = append(requests, Request{ID: id, Kind: RequestReboot, Hosts: hosts})
	}
	switch restore := s.Cluster.Restore; {
	case restore == nil:
	case restore.From != "":
		requests = append(requests, Request{
			ID: restore.Request, Kind: RequestRecoverEtcd, Hosts: []string{restore.From},
		})
	default:
		id := cmp.Or(restore.Request, UnnamedRequest)
		requests = append(requests, Request{ID: id, Kind: RequestRestore, Snapshot: restore.Snapshot})
	}
	if destruction := s.Cluster.Destruction; destruction != nil {
		requests = append(requests, Request{ID: destruction.Request, Kind: RequestDestroy})
	}
	if s.Cluster.RotationRequest != nil {
		requests = append(requests, *s.Cluster.RotationRequest)
	}
	for i, request := range requests {
		// An ID that holds no time gives none.
		requests[i].Time, _ = time.Parse(RequestTime, request.ID[:min(len(request.ID), len(RequestTime))])
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return cmp.Compare(a.ID, b.ID) })
	return requests
}

// Unbegun is the destruction or restore that the state carries, as long as none of its steps has disturbed the cluster.
func (s *State) Unbegun() (Request, bool) {
	for _, request := range s.Unfinished() {
		if _, possible := s.Cancel(request.ID); possible && request.Destructive() && request.Kind != RequestRotate {
			return request, true
		}
	}
	return Request{}, false
}

// Cancel undoes a request's effect. That is not possible once a destruction or a restore has disturbed the cluster,
// or new keys are in use. A host that is rebooting is seen through.
func (s *State) Cancel(id string) (_ Change, possible bool) {
	cluster := s.Cluster
	if destruction := cluster.Destruction; destruction != nil && destruction.Request == id {
		return s.AbandonDestroy(), destruction.From != ""
	}
	if restore := cluster.Restore; restore != nil && cmp.Or(restore.Request, UnnamedRequest) == id {
		// The restore stood in for some approvals.
		cluster.Restore, cluster.Approval = nil, nil
		return Change{Cluster: &cluster, Accepted: restore.Previous}, restore.Cancellable
	}
	if rotation := cluster.RotationRequest; rotation != nil && rotation.ID == id {
		cluster.RotationRequest = nil
		return Change{Cluster: &cluster}, cluster.Rotation == nil
	}
	change := Change{Hosts: map[string]*Host{}}
	for name, record := range s.Hosts {
		if record.Reboot && record.RebootFrom == "" && cmp.Or(record.RebootRequest, UnnamedRequest) == id {
			record.Reboot, record.RebootRequest = false, ""
			change.Hosts[name] = &record
		}
	}
	return change, true
}
