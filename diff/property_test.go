package diff_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func mustLoad(t testing.TB, f file) *bundle.Bundle {
	t.Helper()
	loaded, err := f.load()
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// everyPlan has check make each plan of some histories, with all their faults.
func everyPlan(t *testing.T, check func(*history, diff.Input) *diff.Plan) {
	known := newMemo()
	for seed := uint64(1); seed <= 40 && !t.Failed(); seed++ {
		h := known.history(seed)
		h.compute = func(in diff.Input) *diff.Plan { return check(h, in) }
		if err := h.live(); err != nil || t.Failed() {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func encode[T any](t *testing.T, value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func stepLines(plan *diff.Plan) (lines []string) {
	for _, s := range plan.Steps {
		lines = append(lines, fmt.Sprint(describe(s), s.Needs))
	}
	return append(lines, outcome(plan)...)
}

func TestComputeChangesNoInput(t *testing.T) {
	dump := func(in diff.Input) string {
		hosts := map[string]facts.Host{}
		for endpoint, host := range in.Seen.Hosts {
			hosts[endpoint.Address] = host
		}
		return encode(t, in.State) + encode(t, in.Target) + encode(t, in.Keys) + encode(t, hosts) + encode(t,
			in.Seen.Etcd) + encode(t, in.Seen.Nodes)
	}
	everyPlan(t, func(_ *history, in diff.Input) *diff.Plan {
		before := dump(in)
		plan := diff.Compute(in)
		if difference := cmp.Diff(before, dump(in)); difference != "" {
			t.Error(difference)
		}
		return plan
	})
}

func TestTheOrderOfHostsMeansNothing(t *testing.T) {
	everyPlan(t, func(h *history, in diff.Input) *diff.Plan {
		plan, reversed := h.plan(in), h.files[in.Target.Digest].clone()
		slices.Reverse(reversed.hosts)
		target, err := h.load(reversed)
		if err != nil {
			t.Fatal(err)
		}
		in.Target = target
		again := diff.Compute(in)
		difference := cmp.Diff(append(stepLines(plan), plan.ID, encode(t, plan.Intent)),
			append(stepLines(again), again.ID, encode(t, again.Intent)))
		if difference != "" {
			t.Error(difference)
		}
		return plan
	})
}

func TestStepsHaveReasonsAndNeedOnlyEarlierOnes(t *testing.T) {
	everyPlan(t, func(h *history, in diff.Input) *diff.Plan {
		plan := h.plan(in)
		for i, s := range plan.Steps {
			if !s.Hidden() && (s.Reason == "" || s.Work == "") {
				t.Errorf("%s has the reason %q and the work %q", s, s.Reason, s.Work)
			}
			for _, need := range s.Needs {
				if !slices.Contains(plan.Steps[:i], need) {
					t.Errorf("%s needs %s, which is not before it", s, need)
				}
			}
		}
		return plan
	})
}

func TestLimitsOnAPassAreKept(t *testing.T) {
	everyPlan(t, func(h *history, in diff.Input) *diff.Plan {
		limited := in
		limited.WorkersOnly = true
		for _, s := range h.plan(limited).Steps {
			running := in.State.Cluster.Phase == state.Running && in.State.Cluster.Restore == nil
			if running && s.Role != "" && s.Role != spec.RoleWorker {
				t.Errorf("--workers-only plans %s", describe(s))
			}
		}
		plan := h.plan(in)
		for _, s := range plan.Steps {
			host, _ := in.Target.Spec.Host(s.Host)
			remove := op.RemovalIn(s.Op)
			exempt := remove != nil && remove.Teardown || step.Is[*op.FinishCleanup](s)
			if host.Hold && host.Address == s.Machine.Entry.Address && !exempt && s.Work != state.WorkRestore {
				t.Errorf("a held host gets %s", describe(s))
			}
		}
		return plan
	})
}

func TestNoKeyIsInAPlanOrTheState(t *testing.T) {
	everyPlan(t, func(h *history, in diff.Input) *diff.Plan {
		plan := h.plan(in)
		text := strings.Join(stepLines(plan),
			"\n") + encode(t, in.State) + encode(t, plan.Intent) + encode(t, plan.Hosts)
		for purpose, ring := range in.Keys.Rings {
			lines := strings.Split(ring.Current.Private, "\n")
			if strings.Contains(text, lines[min(1, len(lines)-1)]) {
				t.Errorf("the %s key shows", purpose)
			}
		}
		return plan
	})
}

// With no fault, one pass does all of a commit: no step fails, and nothing is left for the next.
func TestASecondPlanIsEmpty(t *testing.T) {
	known := newMemo()
	for seed := uint64(1); seed <= 150; seed++ {
		h := known.history(seed).told()
		h.calm = true
		for range 3 {
			plan, err := h.passAndApprove(diff.Input{Target: h.target}, true)
			story := strings.Join(h.lines, "\n")
			if err != nil || strings.Contains(story, "FAILED") {
				t.Fatalf("seed %d: %v\n%s", seed, err, story)
			}
			if len(plan.Refusals) == 0 && !strings.Contains(h.file.String(), "hold") &&
				h.file.keys["maintenance"] == "" {
				second := h.plan(h.input(diff.Input{Target: h.target}))
				if err := h.differences(second); err != nil || len(second.Steps) > 0 || !second.Intent.IsZero() {
					t.Fatalf("seed %d: %v, %v, %s\n%s", seed, err, second.Steps, encode(t, second.Intent), story)
				}
			}
			h.edit()
		}
	}
}

func TestAnOfflinePlanEqualsTheLiveOneWhereTheStateIsTrue(t *testing.T) {
	known := newMemo()
	for seed := uint64(1); seed <= 150; seed++ {
		h := known.history(seed).told()
		h.calm = true
		accepted := h.target
		if _, err := h.pass(diff.Input{Target: accepted}); err != nil {
			t.Fatal(err)
		}
		h.edit()
		in := h.input(diff.Input{Target: h.target})
		// Offline, nobody knows who leads.
		for i := range in.Seen.Etcd.Members {
			in.Seen.Etcd.Members[i].Leader = false
		}
		live := stepLines(h.plan(in))
		for name, current := range map[string]*state.State{
			"--offline": h.state, "--from": diff.StateOf(accepted, h.keys, h.now),
		} {
			in.State, in.Seen = current, diff.Assume(current, accepted, h.target.Spec, h.keys, h.now)
			if difference := cmp.Diff(live, stepLines(h.plan(in))); difference != "" {
				t.Fatalf("seed %d, %s (-live +offline):\n%s\n%s", seed, name, difference, h.file)
			}
		}
	}
}
