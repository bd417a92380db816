package reconcile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

func TestRepeats(t *testing.T) {
	unhealthy := func() state.Pass {
		return state.Pass{Outcome: state.Partial, Commit: "abcd", Hosts: []state.HostResult{
			{Name: "a", Result: state.HostJoined}, {Name: "b", Result: state.HostUnreachable, Cause: "no route"},
		}}
	}
	expect.Same(t, false, Repeats(unhealthy(), nil))
	for name, c := range map[string]struct {
		edit func(pass, before *state.Pass)
		want bool
	}{
		"only later":             {func(p, _ *state.Pass) { p.Started = noon }, true},
		"a cause in other words": {func(p, _ *state.Pass) { p.Hosts[1].Cause = "it timed out" }, true},
		"a joined host is ready": {func(p, _ *state.Pass) { p.Hosts[0].Result = state.HostReady }, true},
		"quiet after a change": {
			func(p, b *state.Pass) { p.Outcome, b.Outcome = state.Unchanged, state.Applied }, true,
		},
		"quiet at another commit": {
			func(p, b *state.Pass) { p.Outcome, b.Outcome, p.Commit = state.Unchanged, state.Applied, "ef01" }, false,
		},
		"quiet after trouble":      {func(p, _ *state.Pass) { p.Outcome = state.Unchanged }, false},
		"a step":                   {func(p, _ *state.Pass) { p.Steps = []state.StepResult{{}} }, false},
		"a request":                {func(p, _ *state.Pass) { p.Requests = []string{"id"} }, false},
		"another commit":           {func(p, _ *state.Pass) { p.Commit = "ef01" }, false},
		"another error":            {func(p, _ *state.Pass) { p.Error = "it broke" }, false},
		"a refusal":                {func(p, _ *state.Pass) { p.Refusals = []state.Refusal{{Guard: "paused"}} }, false},
		"a host ails in a new way": {func(p, _ *state.Pass) { p.Hosts[1].Result = state.HostUnhealthy }, false},
		"another host ails":        {func(p, _ *state.Pass) { p.Hosts[1].Name = "c" }, false},
	} {
		pass, before := unhealthy(), unhealthy()
		c.edit(&pass, &before)
		if Repeats(pass, &before) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestJudge(t *testing.T) {
	type edit = func(*pass, *state.Cluster)
	endOfUndo := &diff.Plan{Steps: []*step.Step{{Op: &op.EndUndo{}}}}
	host := func(result state.Result) edit {
		return func(p *pass, _ *state.Cluster) {
			p.record.Hosts = []state.HostResult{{Result: state.HostReady}, {Result: result}}
		}
	}
	held := func(kind diff.HoldKind, work, host, reason string) edit {
		return func(p *pass, _ *state.Cluster) {
			p.record.Held = append(p.record.Held, state.HeldWork{
				Kind: string(kind), Work: work, Host: host, Reason: reason,
			})
		}
	}
	step := func(failure string) edit {
		return func(p *pass, _ *state.Cluster) { p.record.Steps = []state.StepResult{{Error: failure}} }
	}
	phase := func(phase state.Phase) edit { return func(_ *pass, c *state.Cluster) { c.Phase = phase } }
	unsaved := func(p *pass, _ *state.Cluster) { p.asked.snapshots = []string{"nightly"} }
	saving := func(p *pass, _ *state.Cluster) {
		p.asked.pending = []state.Request{{Kind: state.RequestSnapshot}}
		p.asked.sole = &p.asked.pending[0]
	}
	destroying := func(p *pass, _ *state.Cluster) { p.asked.destroy = true }
	pending := func(_ *pass, c *state.Cluster) { c.Cleanups = []state.Cleanup{{}} }
	noPlan := func(p *pass, _ *state.Cluster) { p.decision.Last = nil }
	ranEndUndo := func(p *pass, _ *state.Cluster) { p.decision.Run = endOfUndo }
	noQuorum := func(p *pass, _ *state.Cluster) {
		p.seen.Etcd = facts.Etcd{Quorum: facts.Known(false), Problem: "none runs"}
	}
	unseen := func(p *pass, _ *state.Cluster) { p.seen.Etcd.Quorum = facts.Unknown[bool]("no route") }
	full := func(p *pass, _ *state.Cluster) { p.seen.Etcd.Alarms = []string{facts.AlarmNoSpace} }
	noAPI := func(p *pass, _ *state.Cluster) { p.seen.Nodes, p.seen.APIProblem = nil, "it timed out" }

	for name, c := range map[string]struct {
		edits   []edit
		outcome state.Outcome
		message string
	}{
		"nothing to do":          {nil, state.Unchanged, ""},
		"work was done":          {[]edit{step("")}, state.Applied, ""},
		"a failure was overcome": {[]edit{step("it broke")}, state.Applied, ""},
		"a host failed":          {[]edit{step(""), host(state.HostFailed)}, state.Partial, ""},
		"a host is unreachable":  {[]edit{host(state.HostUnreachable)}, state.Partial, ""},
		"a host is unhealthy":    {[]edit{host(state.HostUnhealthy)}, state.Partial, ""},
		"a host waits":           {[]edit{host(state.HostWaiting)}, state.Partial, ""},
		"work backs off":         {[]edit{held(diff.Failed, "addons", "", "it broke")}, state.Partial, ""},
		"work waits":             {[]edit{held(diff.Waiting, "remove", "a", "b must join")}, state.Partial, ""},
		"a person holds a host": {
			[]edit{host(state.HostHeld), held(diff.Suspended, "repair", "a", "held")}, state.Unchanged, "",
		},
		"work is left out":  {[]edit{held(diff.LeftOut, "upgrade", "a", "workers only")}, state.Unchanged, ""},
		"a cleanup is owed": {[]edit{pending, host(state.HostCleanupPending)}, state.Unchanged, ""},
		"no API": {
			[]edit{noAPI, host(state.HostFailed)}, state.Failed, "the Kubernetes API does not answer: it timed out",
		},
		"no quorum": {
			[]edit{noQuorum, noAPI},
			state.Failed,
			"etcd has no quorum (none runs); " + quorum.Advice(facts.Known(false)),
		},
		"quorum is unknown": {
			[]edit{unseen, noAPI},
			state.Failed,
			"etcd's quorum is unknown (no route); " + quorum.Advice(facts.Observed[bool]{}),
		},
		"etcd is full": {
			[]edit{full}, state.Failed, "etcd takes no writes, since it is out of space (NOSPACE)",
		},
		"a host cannot be checked": {[]edit{host(state.HostUnknown)}, state.Partial, ""},
		"an undo has ended":        {[]edit{phase(state.Returned), ranEndUndo}, state.Applied, ""},
		"no commit": {
			[]edit{phase(""), noPlan}, state.Failed, "there is no cluster and no commit; name a repository with --repo",
		},
		"a creation is stuck": {
			[]edit{
				phase(""),
				held(diff.Waiting, "join", "a", "c is down"),
				held(diff.Waiting, "join", "b", "c is down"),
				held(diff.Failed, "fetch", "", "not found"),
			},
			state.Failed, "the cluster is still to be created, and cannot go on:\njoin a: c is down\nfetch: not found",
		},
		"destroyed":                 {[]edit{destroying, phase(state.Destroyed), noQuorum}, state.Applied, ""},
		"destroyed, but for a host": {[]edit{destroying, phase(state.Destroyed), pending}, state.Partial, ""},
		"nothing to destroy":        {[]edit{destroying, phase(""), noPlan}, state.Applied, ""},
		"destroying is stuck": {
			[]edit{destroying, phase(state.Destroying), held(diff.Failed, "remove", "a", "it broke")},
			state.Failed, "the cluster is still destroying, and cannot go on:\nremove a: it broke",
		},
		"a snapshot of an ailing cluster": {[]edit{saving, step(""), noAPI, host(state.HostFailed)}, state.Applied, ""},
		"a snapshot fails":                {[]edit{saving, step("the disk is full")}, state.Failed, "the disk is full"},
		"a snapshot is held": {
			[]edit{saving, unsaved, held(diff.Waiting, "snapshot nightly", "", "etcd is down")},
			state.Failed,
			"snapshot nightly: etcd is down",
		},
		"a snapshot is not planned": {
			[]edit{saving, unsaved}, state.Failed, "no snapshot can be taken while the cluster is being restored",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := &pass{
				decision: diff.Decision{Last: &diff.Plan{}},
				seen: facts.Observation{
					Etcd: facts.Etcd{Quorum: facts.Known(true)}, Nodes: map[string]facts.Node{},
				},
			}
			cluster := state.Cluster{Phase: state.Running}
			for _, edit := range c.edits {
				edit(p, &cluster)
			}
			outcome, message := p.judge(cluster)
			expect.Same(t, c.outcome, outcome)
			expect.Same(t, c.message, message)
		})
	}
}

func TestAPassThatCannotBeRecordedSaysSo(t *testing.T) {
	s := newSite(t)
	s.seed()
	s.Commit("kind: nonsense")
	history := filepath.Join(s.State, "history")
	expect.OK(t, os.RemoveAll(history))
	s.Put(history, "no directory")
	pass := s.once()
	expect.Same(t, state.Invalid, pass.Outcome)
	expect.Same(t, true, strings.Contains(strings.Join(pass.Warnings, "\n"), "the state could not be updated"))
}

func TestAStoppedPassKeepsItsErrors(t *testing.T) {
	stopped := func(asked requested, failure error) state.Pass {
		p, stop := newPass(t), make(chan struct{})
		close(stop)
		p.stop, p.asked = stop, asked
		p.conclude(failure)
		return p.record
	}
	pass := stopped(requested{}, errors.New("the disk is full"))
	expect.Same(t, state.Interrupted, pass.Outcome)
	expect.Same(t, "the disk is full\n"+errStopped.Error(), pass.Error)
	expect.Same(t, errStopped.Error(), stopped(requested{}, context.Canceled).Error)

	// Its command would take the next pass's success for the request's.
	pass = stopped(requested{sole: &state.Request{}, declined: []error{errors.New("w-9 is no host")}}, nil)
	expect.Same(t, state.Failed, pass.Outcome)
	expect.Same(t, "w-9 is no host", pass.Error)
}
