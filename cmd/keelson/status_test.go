package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

const journal = "kubelet keeps stopping. Its journal ends:\nunknown flag: --tpyo\nexit status 1"

// upgrading is a cluster whose third host is being drained, whose fifth has failed, and of which a tenth is dead.
func upgrading(size int) reconcile.Status {
	old, wanted := spec.Version{Major: 1, Minor: 33, Patch: 4}, spec.Version{Major: 1, Minor: 34, Patch: 3}
	observed, rollout := &state.Health{}, &state.Rollout{}
	last := &state.Pass{Outcome: state.Partial, Commit: "b84d07e5b84d"}
	for i := range size {
		host := state.HostHealth{
			Name: fmt.Sprint("web-", i), Address: fmt.Sprintf("10.0.%d.%d", i/250, 1+i%250), Condition: state.HostReady,
			Roles: []spec.Role{spec.RoleWorker}, Serves: map[spec.Role]state.Answer{spec.RoleWorker: state.Yes},
			Versions: state.Versions{Node: old}, Working: i == 2, Cordoned: i == 2,
		}
		switch {
		case i < 2:
			host.Versions.Node, rollout.Done = wanted, append(rollout.Done, host.Name)
		case i == 4:
			cause := "upgrade web-4: " + journal
			last.Hosts = []state.HostResult{{Name: host.Name, Result: state.HostFailed, Cause: cause}}
			last.Held = append(last.Held, state.HeldWork{Host: host.Name, Work: "upgrade", Reason: cause})
		case i%10 == 9:
			host.Condition, host.NotReady, host.Serves[spec.RoleWorker] = state.HostUnreachable, true, state.No
			host.Problem = "unreachable over SSH: " + host.Address + ":22 did not answer"
		case i > 4:
			last.Held = append(last.Held, state.HeldWork{Host: host.Name, Work: "upgrade", Reason: "web-4 has failed"})
		}
		if i >= 2 {
			rollout.Left = append(rollout.Left, host.Name)
		}
		observed.Hosts = append(observed.Hosts, host)
	}
	s := reconcile.Status{
		Name: "prod", ClusterID: "k3f9", Phase: state.Running, Accepted: last.Commit, Completed: "3f9c2a713f9c",
		Holder: &state.Holder{PID: 812, Host: "ops", Since: noon, Loop: true}, LastPass: last, Checked: noon,
		Observed: noon.Add(4 * time.Minute), Wanted: state.Versions{Node: wanted}, Rollout: rollout,
		Progress: &state.Progress{Advanced: noon, Running: []state.Activity{{
			Action: "drain", Host: "web-2",
			Wait: &state.Wait{For: state.WaitBudget, Names: []string{"shop/db"}, Since: noon},
		}}},
	}
	s.Hosts = health.Hosts(observed, last.Hosts, s.Wanted)
	health.Sort(s.Hosts)
	s.Roles = health.Roles(s.Hosts)
	s.Judge(noon, time.Hour)
	return s
}

func textOf(s reconcile.Status, all bool) string {
	var p page
	statusText{&p, s, noon.Add(250 * time.Second), all}.write()
	return p.text.String()
}

func TestTheStatusOf500HostsFitsAScreen(t *testing.T) {
	// The manual's example is this very text.
	if text := textOf(upgrading(500), false); strings.Count(text, "\n") > 40 ||
		!bytes.Contains(expect.Must(os.ReadFile("../../docs/status.md")), []byte("```text\n"+text+"```")) {
		t.Errorf("this is too long, or not in docs/status.md:\n%s", text)
	}
	all := textOf(upgrading(500), true)
	expect.Same(t, []int{500, 50, 1}, []int{
		strings.Count(all, "  worker  "), strings.Count(all, "did not answer"), strings.Count(all, "--tpyo"),
	})
}

func TestAStreamGetsOnlyWhatIsNew(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		var out, errOut bytes.Buffer
		stream, s, now := &statusStream{out: &out, errOut: &errOut, json: asJSON}, upgrading(3), noon
		next := func(r reading) string {
			out.Reset()
			now = now.Add(time.Minute)
			expect.OK(t, stream.show(r, now))
			return out.String()
		}
		expect.Same(t, true, strings.Contains(next(reading{Status: s}), "shop/db"))
		s.Observed, s.Checked, s.Progress.Updated = now, now, now
		expect.Same(t, "", next(reading{Status: s}))
		for _, how := range []string{"refused", "timed out"} {
			expect.Same(t, "", next(reading{err: fmt.Errorf("%w: %s", state.ErrUnreachable, how)}))
		}
		expect.Same(t, "keelson: the state cannot be reached: refused\n", errOut.String())

		s.Hosts[0].Cordoned = false
		if news := next(reading{Status: s}); asJSON {
			expect.Same(t, 1, strings.Count(news, "\n"))
		} else {
			expect.Same(t, "2030-01-02T12:05:00Z web-2: working, old version, 1.33.4\n", news)
		}
	}
}

func TestATerminalIsRedrawnWithinItsSize(t *testing.T) {
	var out bytes.Buffer
	view := &statusScreen{out: &out, size: func() (int, int) { return 50, 12 }}
	expect.OK(t, view.show(reading{Status: upgrading(500)}, noon))
	out.Reset()
	expect.OK(t, view.show(reading{err: state.ErrUnreachable}, noon))
	frame, redrawn := strings.CutPrefix(out.String(), "\x1b[H")
	lines := strings.Split(strings.TrimSuffix(frame, "\x1b[K\n\x1b[J"), "\x1b[K\n")
	expect.Same(t, true, redrawn)
	expect.Same(t, 11, len(lines))
	expect.Same(t, []string{"keelson: the state cannot be reached", "", "Cluster:     prod (k3f9), running"}, lines[:3])
	for _, line := range lines {
		expect.Same(t, true, len([]rune(line)) < 50)
	}
}

func TestTheHistoryHasEachErrorOnceAndWhole(t *testing.T) {
	cause := "add worker on w-1: " + journal
	for _, pass := range []state.Pass{
		{Error: "the cluster cannot go on:\njoin w-1: " + cause},
		{Steps: []state.StepResult{{Host: "w-1", Error: journal}}},
		{},
	} {
		pass.Hosts = []state.HostResult{{Name: "w-1", Result: state.HostFailed, Cause: cause}}
		pass.Held = []state.HeldWork{{Host: "w-1", Work: "join", Kind: "failed", Reason: cause}}
		var history, result page
		history.history(slices.Values([]state.Pass{pass}), true)
		result.pass(pass)
		for _, text := range []string{history.text.String(), result.text.String()} {
			expect.Same(t, []int{1, 1}, []int{strings.Count(text, "--tpyo"), strings.Count(text, "exit status 1")})
		}
	}
}

// afterASnapshot is the status once a snapshot has followed a pass.
func afterASnapshot(t *testing.T, pass state.Pass) reconcile.Status {
	store := expect.Must(statestore.Open(statestore.Options{Location: t.TempDir()}))
	writer := expect.Must(store.Lock(statestore.LockOptions{}))
	expect.OK(t, writer.Record(pass))
	expect.OK(t, writer.Record(state.Pass{
		Finished: noon, Outcome: state.Applied, Requests: []string{"save"}, Plan: "ffffffffffff",
	}))
	expect.OK(t, writer.Close())
	return expect.Must(reconcile.ReadStatus(store))
}

func TestASnapshotHidesNeitherThePlanToApproveNorTheError(t *testing.T) {
	for want, pass := range map[string]state.Pass{
		"keelson approve 0123456789ab": {
			Outcome: state.Refused, Plan: "0123456789ab",
			Refusals: []state.Refusal{{Guard: "approval", Approvable: true}},
		},
		"nettwork: unknown key": {Outcome: state.Invalid, Error: "nettwork: unknown key"},
	} {
		s := afterASnapshot(t, pass)
		for _, text := range []string{textOf(s, false), fmt.Sprint(factsOf(s, noon))} {
			if !strings.Contains(text, want) {
				t.Errorf("%q is not in:\n%s", want, text)
			}
		}
	}
}
