package reconcile

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/reconcile/internal/live"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// A process that lives renews its lease and its progress every 15 s. These leave room for a slow push and for clocks.
const leaseSilence, progressSilence = 40 * time.Second, 4 * live.RepublishAfter

// Status is where the cluster stands, by the state, the last pass and the pass that runs.
type Status struct {
	Name      string          `json:"name"`
	ClusterID string          `json:"clusterID"`
	Phase     state.Phase     `json:"phase"`
	Accepted  string          `json:"accepted"`
	Completed string          `json:"completed"`
	Paused    *state.Pause    `json:"paused"`
	Restoring string          `json:"restoring,omitempty"`
	Adoption  *AdoptionStatus `json:"adoption,omitempty"`
	Holder    *state.Holder   `json:"holder"`
	Requests  []state.Request `json:"requests"`
	LastPass  *state.Pass     `json:"lastPass"`
	// Checked is when the last pass ended, also an idle one that left LastPass as it was. NextBy is that pass's.
	Checked time.Time `json:"checked,omitzero"`
	NextBy  time.Time `json:"nextBy,omitzero"`
	// SilentSince is set when the holder has not been heard from for longer than one that lives would be.
	SilentSince time.Time `json:"silentSince,omitzero"`

	// Progress is that of the pass that runs, once it has steps. CutOff is that of one that was killed or stands still.
	Progress *state.Progress `json:"progress"`
	CutOff   *state.Progress `json:"cutOff,omitempty"`
	// Rollout is the one in hand, or the one that is unfinished.
	Rollout *state.Rollout `json:"rollout,omitempty"`

	// Observed is when the hosts, etcd and the API were seen as they are here. Hosts has the worst first.
	Observed   time.Time         `json:"observed,omitzero"`
	Wanted     state.Versions    `json:"wanted"`
	Roles      []health.Role     `json:"roles"`
	Hosts      []health.Host     `json:"hosts"`
	Etcd       *state.EtcdStatus `json:"etcd,omitempty"`
	APIProblem string            `json:"apiProblem,omitempty"`

	// Problems has the gravest first.
	Problems []Problem `json:"problems"`

	// standing is the pass whose outcome counts, where that is not LastPass.
	standing *state.Pass
}

// ReadStatus needs no lock, and contacts no host.
func ReadStatus(store *statestore.Store) (Status, error) {
	// A pass is recorded before its lock is given up, so in this order one that ends meanwhile cannot look killed.
	progress, err := store.Progress()
	if errors.Is(err, state.ErrUnreachable) {
		return Status{}, err
	}
	holder, beat, holderErr := store.Presence()
	last, lastErr := store.LastPass()
	requests, requestsErr := store.Requests()
	current, stateErr := store.Read()
	if errors.Is(stateErr, state.ErrNoState) && (last != nil || holder != nil || len(requests) > 0) {
		current, stateErr = &state.State{}, nil
	}
	if err := cmp.Or(stateErr, lastErr, requestsErr, holderErr, err); err != nil {
		return Status{}, err
	}
	now := time.Now()
	s := statusOf(current, requests, holder)
	s.addPasses(last, beat, progress, now)
	if standing := standingPass(store, last); standing != last && !s.Checked.After(last.Finished) {
		s.standing = standing
	}
	s.addHealth(current, beat)
	s.Judge(now, DefaultMaxAge)
	return s, nil
}

// standingPass looks past a snapshot or a reboot, which ends no refusal and makes no commit valid.
// What had failed may well have been put right by it.
func standingPass(store *statestore.Store, last *state.Pass) *state.Pass {
	if last == nil || !last.OnlyServedRequests() {
		return last
	}
	// What cannot be read of the history is for `state history` to report.
	for pass := range store.History().Backward() {
		switch {
		case pass.OnlyServedRequests():
		case slices.Contains([]state.Outcome{state.Refused, state.Invalid, state.Partial}, pass.Outcome):
			return new(pass.WithoutHookOutput())
		default:
			return last
		}
	}
	return last
}

// Standing is the pass whose outcome counts, or nil.
func (s Status) Standing() *state.Pass {
	if s.Superseded() {
		return nil
	}
	return cmp.Or(s.standing, s.LastPass)
}

func statusOf(current *state.State, requests []state.Request, holder *state.Holder) Status {
	withoutAbandonedWork(current, holder)
	cluster := current.Cluster
	s := Status{
		ClusterID: cluster.ID, Phase: cluster.Phase, Paused: cluster.Paused, Holder: holder,
		Requests: waiting(current, requests, holder), Adoption: AdoptionOf(current),
	}
	if current.Accepted != nil {
		s.Name, s.Accepted = current.Accepted.Spec.Name, current.Accepted.Commit
		s.Wanted = health.Wanted(current.Accepted.Spec)
	}
	if current.Completed != nil {
		s.Completed = current.Completed.Commit
	}
	if cluster.Restore != nil {
		s.Restoring = cmp.Or(cluster.Restore.Snapshot, "etcd from "+cluster.Restore.From)
	}
	// No pass can act before it has read these, so they hold already.
	for _, request := range requests {
		switch request.Kind {
		case state.RequestPause:
			s.Paused = &state.Pause{Since: request.Time, Reason: request.Reason, By: request.By}
		case state.RequestResume:
			s.Paused = nil
		default:
		}
	}
	return s
}

// addPasses tells a pass that runs from one that has ended, and from one that was killed.
func (s *Status) addPasses(last *state.Pass, beat state.Heartbeat, progress *state.Progress, now time.Time) {
	if last != nil {
		s.LastPass, s.Rollout = last, last.Rollout
		if !beat.Finished.After(last.Finished) {
			beat = last.Heartbeat()
		}
		s.Checked, s.NextBy = beat.Finished, beat.NextBy
	}
	if progress != nil && !progress.Advanced.After(beat.Finished) {
		progress = nil
	}
	runs := progress != nil && s.Holder != nil && s.Holder.Is(progress.Holder)
	if s.Holder != nil {
		if renewed := statestore.Renewed(*s.Holder); !renewed.IsZero() && now.Sub(renewed) > leaseSilence {
			s.SilentSince = renewed
		} else if renewed.IsZero() && runs && now.Sub(progress.Updated) > progressSilence {
			s.SilentSince = progress.Updated
		}
	}
	if progress == nil {
		return
	}
	s.Rollout = progress.Rollout
	if runs && s.SilentSince.IsZero() {
		s.Progress = progress
	} else {
		s.CutOff = progress
	}
}

// addHealth takes the newest observation out of the pass that has it.
func (s *Status) addHealth(current *state.State, beat state.Heartbeat) {
	var observed *state.Health
	var results []state.HostResult
	if last := s.LastPass; last != nil {
		observed, results, s.Etcd = last.Health, HostsOf(last.WithoutHookOutput()), last.Etcd
		if len(results) > 0 {
			s.Observed = last.Finished
		}
		s.LastPass = new(last.ForHistory())
	}
	if progress := cmp.Or(s.Progress, s.CutOff); progress != nil {
		observed, progress.Health, progress.Rollout = cmp.Or(progress.Health, observed), nil, nil
		if s.Superseded() {
			results = nil
		}
		for _, step := range progress.Failed {
			results = append(results, state.HostResult{Name: step.Host, Result: state.HostFailed, Cause: step.Detail})
		}
	}
	// The hosts are another installer's again, and no pass has looked at them since.
	if s.Phase == state.Returned {
		observed, results, s.Etcd, s.Observed = nil, nil, nil, time.Time{}
	}
	if observed != nil {
		s.Observed, s.Etcd, s.APIProblem = observed.Observed, observed.Etcd, observed.APIProblem
		// An idle pass has found the same since.
		if beat.Observed.After(s.Observed) && beat.Finished.Equal(s.Checked) {
			s.Observed = beat.Observed
		}
	} else if len(results) == 0 {
		results = health.Recorded(current)
	}
	s.Hosts = health.Hosts(observed, results, s.Wanted)
	for i := range s.Hosts {
		s.Hosts[i].Working = s.Hosts[i].Working && s.Progress != nil
	}
	health.Sort(s.Hosts)
	s.Roles = health.Roles(s.Hosts)
}

// HostsOf gives a pass's hosts. One is not called held for work that a pause, a refusal or a request has left out.
func HostsOf(pass state.Pass) []state.HostResult {
	leftOut := map[string]bool{}
	for _, held := range pass.Held {
		leftOut[held.Reason] = held.Kind == string(diff.LeftOut)
	}
	hosts := slices.Clone(pass.Hosts)
	for i, host := range hosts {
		if host.Result == state.HostHeld && leftOut[host.Cause] {
			hosts[i].Result, hosts[i].Cause = state.HostReady, ""
		}
	}
	return hosts
}

// Superseded reports whether the pass that runs has made the last one's outcome history. A failure stands while the
// same work is tried again, or a monitor would see it only between the tries.
func (s Status) Superseded() bool {
	if s.Progress == nil || s.LastPass == nil || s.Progress.RepairOnly {
		return false
	}
	failed := s.LastPass.Outcome == state.Failed || s.LastPass.Outcome == state.Partial
	return !failed || s.LastPass.Outage || s.LastPass.Digest != "" && s.LastPass.Digest != s.Progress.Digest
}

// Refusals are the last pass's, where they still stand. A pause is not among them.
func (s Status) Refusals() []state.Refusal {
	if s.Standing() == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Standing().Refusals), func(refusal state.Refusal) bool {
		return refusal.Guard == guardPaused
	})
}

// Overtaken reports whether the last pass found that the hosts follow another copy of the state.
func (s Status) Overtaken() (state.Refusal, bool) {
	if s.LastPass == nil {
		return state.Refusal{}, false
	}
	return overtakenIn(*s.LastPass)
}

func overtakenIn(pass state.Pass) (state.Refusal, bool) {
	for _, refusal := range pass.Refusals {
		if refusal.Guard == fence.StaleState {
			return refusal, true
		}
	}
	return state.Refusal{}, false
}
