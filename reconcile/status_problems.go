package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// DefaultMaxAge is how long Keelson may give no sign of headway before that is a problem.
const DefaultMaxAge = 15 * time.Minute

// Problem is something that a person should look at. Its message stays the same for as long as it lasts.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	Message string      `json:"message"`
}

// ProblemKind tells problems apart.
type ProblemKind string

// The kinds, with the gravest first.
const (
	ProblemNoCluster ProblemKind = "no-cluster"
	ProblemEtcd      ProblemKind = "etcd"
	ProblemAPI       ProblemKind = "api"
	ProblemStopped   ProblemKind = "stopped"
	ProblemHung      ProblemKind = "hung"
	ProblemFailed    ProblemKind = "failed"
	ProblemHosts     ProblemKind = "hosts"
	ProblemStale     ProblemKind = "stale"
	ProblemInvalid   ProblemKind = "invalid"
	ProblemPaused    ProblemKind = "paused"
	ProblemRefused   ProblemKind = "refused"
	ProblemWaiting   ProblemKind = "waiting"
)

// Judge finds the status's problems anew. A rollout that makes headway is none, and nor is a cordon.
func (s *Status) Judge(now time.Time, maxAge time.Duration) {
	old := func(moment time.Time) bool { return now.Sub(moment) > maxAge }
	var outcome state.Outcome
	if pass := s.Standing(); pass != nil {
		outcome = pass.Outcome
	}
	s.Problems = []Problem{}
	for _, problem := range []Problem{
		{ProblemNoCluster, s.noCluster()},
		{ProblemEtcd, s.etcdDown()},
		{ProblemAPI, s.apiDown()},
		{ProblemStopped, s.stopped()},
		{ProblemHung, s.hung(old)},
		{ProblemFailed, s.failed(outcome)},
		{ProblemHosts, s.unwell()},
		{ProblemStale, s.stale(old)},
		{ProblemInvalid, messageIf(outcome == state.Invalid, "the newest commit is invalid")},
		{ProblemPaused, messageIf(s.Paused != nil, "paused, so nothing is changed or repaired")},
		{ProblemRefused, s.refused()},
		{ProblemWaiting, s.unfinished(outcome, old)},
	} {
		if problem.Message != "" {
			s.Problems = append(s.Problems, problem)
		}
	}
}

func messageIf(holds bool, message string) string {
	if holds {
		return message
	}
	return ""
}

func since(moment time.Time) string { return "since " + moment.UTC().Format(time.RFC3339) }

func (s *Status) noCluster() string {
	switch {
	case s.Phase == "":
		return "there is no cluster yet"
	case s.Phase == state.Returned:
		return "the cluster was given back to its old installer"
	case s.Phase != state.Running:
		return "no cluster runs: its phase is " + string(s.Phase)
	}
	return ""
}

func (s *Status) etcdDown() string {
	switch {
	case s.Etcd == nil || s.Etcd.Writable == state.Yes:
		return ""
	case s.Etcd.Quorum == state.No:
		return "etcd has lost quorum"
	case s.Etcd.Quorum == state.Unknown:
		return "etcd cannot be seen, so its quorum is unknown"
	}
	return "etcd takes no writes"
}

// apiDown also counts a host that is being worked on, which is otherwise no problem.
func (s *Status) apiDown() string {
	if s.APIProblem != "" {
		return "the Kubernetes API does not answer"
	}
	return messageIf(s.Phase == state.Running && slices.ContainsFunc(s.Roles, func(role health.Role) bool {
		return role.Role == spec.RoleControlPlane && role.Ready+role.Unknown == 0 && s.Progress != nil
	}), "no control plane is ready")
}

func (s *Status) stopped() string {
	switch {
	case !s.SilentSince.IsZero():
		return "Keelson has not been heard from " + since(s.SilentSince) + ": it was killed, or stands still"
	case s.Holder != nil:
		return ""
	case s.CutOff != nil:
		return "a pass was killed before its end, and none has followed"
	}
	return messageIf(!s.NextBy.IsZero(), "the loop has stopped, so nothing is applied or repaired")
}

func (s *Status) hung(old func(time.Time) bool) string {
	if s.Holder == nil || !s.SilentSince.IsZero() {
		return ""
	}
	if progress := s.Progress; progress != nil {
		// A step that says what it waits for has not hung.
		waits := len(progress.Running) > 0 && progress.Running[0].Wait != nil
		return messageIf(!waits && old(progress.Advanced), "the pass has made no headway "+since(progress.Advanced))
	}
	due := s.Holder.Since
	if s.Holder.Loop && s.NextBy.After(due) {
		due = s.NextBy
	}
	return messageIf(old(due), "a pass hangs: none has ended, or begun a step, "+since(due))
}

func (s *Status) failed(outcome state.Outcome) string {
	switch {
	case outcome == state.Interrupted:
		return messageIf(s.Paused == nil, "the last pass was interrupted")
	case outcome != state.Failed:
		return ""
	case s.LastPass.InOutage():
		return "the repository cannot be read"
	}
	return "the last pass failed"
}

func (s *Status) unwell() string {
	var names []string
	for _, host := range s.Hosts {
		if host.Unwell() && !s.Observed.IsZero() {
			names = append(names, host.Name)
		}
	}
	return messageIf(len(names) > 0, fmt.Sprintf("trouble on %s: %s", phrase.Count(len(names), "host"),
		phrase.Names(names)))
}

// stale leaves a loop to be judged by its interval, which may be longer than the age.
func (s *Status) stale(old func(time.Time) bool) string {
	switch {
	case s.Phase != state.Running:
		return ""
	case s.Observed.IsZero():
		return "no pass has observed the hosts"
	case s.Holder != nil && s.Holder.Loop && s.Progress == nil:
		return ""
	}
	return messageIf(old(s.Observed), "the hosts have not been observed "+since(s.Observed))
}

func (s *Status) refused() string {
	var guards []string
	for _, refusal := range s.Refusals() {
		if !slices.Contains(guards, refusal.Guard) {
			guards = append(guards, refusal.Guard)
		}
	}
	return messageIf(len(guards) > 0, "refused by "+phrase.Names(guards))
}

func (s *Status) unfinished(outcome state.Outcome, old func(time.Time) bool) string {
	var blocked string
	if progress := s.Progress; progress != nil {
		for _, step := range progress.Running {
			if blocked == "" && step.Wait != nil && (old(step.Wait.Since) || old(progress.Advanced)) {
				blocked = phrase.Doing(step) + " has waited " + since(step.Wait.Since)
			}
		}
	}
	return cmp.Or(blocked, messageIf(outcome == state.Partial, "the last pass could not do all of its work"))
}
