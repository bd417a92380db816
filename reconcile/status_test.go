package reconcile

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// readings is what ReadStatus reads. It starts as a healthy cluster, whose loop has had an idle pass 10 s before noon.
type readings struct {
	state    *state.State
	holder   *state.Holder
	last     *state.Pass
	beat     state.Heartbeat
	progress *state.Progress
}

func earlier(span time.Duration) time.Time { return noon.Add(-span) }

func healthAt(moment time.Time) *state.Health {
	return &state.Health{Observed: moment, Hosts: []state.HostHealth{{Name: "a", Condition: state.HostReady}}}
}

func (s *readings) passed(ago time.Duration) {
	s.last = &state.Pass{
		Finished: earlier(ago), Outcome: state.Unchanged, Digest: "one", Health: healthAt(earlier(ago)),
		NextBy: earlier(ago - 30*time.Second),
	}
}

func (s *readings) working(advanced time.Duration) {
	s.passed(time.Hour)
	s.progress = &state.Progress{
		Holder: *s.holder, Digest: "one", Advanced: earlier(advanced), Updated: noon, Health: healthAt(noon),
		Running: []state.Activity{{Action: "drain", Host: "a"}},
	}
}

func TestAMonitorLearnsOfEachProblem(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*readings)
		want string
	}{
		"an idle loop":         {func(*readings) {}, ""},
		"a rollout":            {func(s *readings) { s.working(time.Minute) }, "running"},
		"a recent single run":  {func(s *readings) { s.holder, s.last.NextBy = nil, time.Time{} }, ""},
		"a loop that has died": {func(s *readings) { s.holder = nil }, "stopped"},
		"a loop that hangs":    {func(s *readings) { s.passed(time.Hour) }, "hung"},
		"a step that hangs":    {func(s *readings) { s.working(20 * time.Minute) }, "running hung"},
		"no cluster":           {func(s *readings) { s.state.Cluster.Phase = state.Destroyed }, "no-cluster"},
		"an invalid commit":    {func(s *readings) { s.last.Outcome = state.Invalid }, "invalid"},
		"an old single run": {func(s *readings) {
			s.passed(time.Hour)
			s.holder, s.last.NextBy = nil, time.Time{}
		}, "stale"},
		"a loop with a long interval": {func(s *readings) {
			s.passed(time.Hour)
			s.last.NextBy = noon.Add(time.Hour)
		}, ""},
		"idle passes in git": {func(s *readings) {
			s.beat, s.holder = s.last.Heartbeat(), nil
			s.beat.NextBy = time.Time{}
			s.passed(time.Hour)
		}, ""},
		"a drain that stays blocked": {func(s *readings) {
			s.working(20 * time.Minute)
			s.progress.Running[0].Wait = &state.Wait{For: state.WaitBudget, Since: earlier(20 * time.Minute)}
		}, "running waiting"},
		"a failure that is tried again": {func(s *readings) {
			s.working(time.Minute)
			s.last.Outcome = state.Partial
		}, "running waiting"},
		"a refusal that was approved": {func(s *readings) {
			s.working(time.Minute)
			s.last.Outcome, s.last.Refusals = state.Refused, []state.Refusal{{Guard: "approval"}}
		}, "running"},
		"a repair beside a refusal": {func(s *readings) {
			s.working(time.Minute)
			s.progress.RepairOnly, s.last.Refusals = true, []state.Refusal{{Guard: "approval"}}
		}, "running refused"},
		"a dead host in a pause": {func(s *readings) {
			s.state.Cluster.Paused, s.last.Refusals = &state.Pause{}, []state.Refusal{{Guard: guardPaused}}
			s.last.Health.Hosts[0].Condition = state.HostUnreachable
		}, "hosts paused"},
		"a host that a step reboots": {func(s *readings) {
			s.working(time.Minute)
			s.progress.Health.Hosts[0] = state.HostHealth{Condition: state.HostUnreachable, Working: true}
		}, "running"},
		"quorum is lost in a rollout": {func(s *readings) {
			s.working(time.Minute)
			s.progress.Health.Etcd = &state.EtcdStatus{Quorum: state.No}
		}, "running etcd"},
		"a killed pass": {func(s *readings) {
			s.working(time.Minute)
			s.holder = nil
		}, "cut-off stopped"},
		"a killed pass, and a new process": {func(s *readings) {
			s.working(time.Minute)
			s.holder.Since = noon
		}, "cut-off"},
		"a killed pass, and a later one": {func(s *readings) {
			s.working(time.Minute)
			s.passed(time.Second)
		}, ""},
		"a killed pass whose lease stands": {func(s *readings) {
			s.working(time.Minute)
			s.holder.Until = noon.Add(10 * time.Second)
		}, "cut-off stopped"},
		"a frozen process": {func(s *readings) {
			s.working(5 * time.Minute)
			s.progress.Updated = earlier(2 * time.Minute)
		}, "cut-off stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			in := readings{state: state.Empty(), holder: &state.Holder{Loop: true, Since: earlier(2 * time.Hour)}}
			in.state.Cluster.Phase = state.Running
			in.passed(10 * time.Second)
			c.edit(&in)
			s := statusOf(in.state, nil, in.holder)
			s.addPasses(in.last, in.beat, in.progress, noon)
			s.addHealth(in.state, in.beat)
			s.Judge(noon, DefaultMaxAge)
			var got []ProblemKind
			if s.Progress != nil {
				got = append(got, "running")
			}
			if s.CutOff != nil {
				got = append(got, "cut-off")
			}
			for _, problem := range s.Problems {
				got = append(got, problem.Kind)
			}
			expect.Same(t, "["+c.want+"]", fmt.Sprint(got))
		})
	}
}

func TestASnapshotEndsNoRefusal(t *testing.T) {
	s := newSite(t)
	s.seed()
	r := expect.Must(New(s.options))
	writer := expect.Must(r.store.Lock(statestore.LockOptions{}))
	refused := state.Pass{
		Finished: noon, Outcome: state.Refused, Digest: "one", Plan: "0123456789ab",
		Refusals: []state.Refusal{{Guard: "approval", Approvable: true}, {Guard: "approval", Approvable: true}},
	}
	expect.OK(t, writer.Record(refused))
	saved := state.Pass{Finished: noon.Add(time.Minute), Outcome: state.Applied, Requests: []string{"r"}}
	expect.OK(t, writer.Record(saved))
	expect.OK(t, writer.Close())
	status := expect.Must(ReadStatus(r.store))
	expect.Same(t, state.Applied, status.LastPass.Outcome)
	expect.Same(t, true, slices.Contains(status.Problems, Problem{ProblemRefused, "refused by approval"}))
	expect.Same(t, true, r.CheckApproval(t.Context(), "0123456789aa") != nil)
}
