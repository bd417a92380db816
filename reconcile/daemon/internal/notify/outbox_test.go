package notify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

type edit func(*Report)

func pass(outcome state.Outcome, commit string, edits ...edit) Report {
	r := Report{
		Cluster: "prod",
		Pass: state.Pass{
			Outcome: outcome, Commit: commit, Hosts: []state.HostResult{{Name: "a", Result: state.HostReady}},
		},
	}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func failure(text string) edit { return func(r *Report) { r.Error = text } }
func outage(text string) edit  { return func(r *Report) { r.Error, r.Outage = text, true } }

func host(result state.Result, cause string) edit {
	return func(r *Report) { r.Hosts = append(r.Hosts, state.HostResult{Name: "w", Result: result, Cause: cause}) }
}

func refusal(guard string, approvable bool) edit {
	return func(r *Report) {
		r.Plan, r.Refusals = "0123", []state.Refusal{{Guard: guard, Message: "No.", Approvable: approvable}}
	}
}

func did(action, host string) edit {
	return func(r *Report) {
		r.Steps = append(r.Steps, state.StepResult{Action: action, Host: host, Status: state.StepDone})
	}
}

func TestEachThingIsToldOnce(t *testing.T) {
	idle := pass(state.Unchanged, "c1")
	const over = "Keelson prod: unchanged at commit c1\nWhat was reported before is over."
	blind := func(r *Report) { r.Hosts = nil }
	addons := func(r *Report) {
		r.Held = []state.HeldWork{{Work: "addons", Reason: "it broke\nbadly", Kind: "failed"}}
	}
	type turn struct {
		report Report
		want   string
	}
	for name, turns := range map[string][]turn{
		"a completion": {
			{idle, ""},
			{
				pass(state.Applied, "c2", did("add", "b"), did("add", "a"), did("fetch", "")),
				"Keelson prod: applied at commit c2\nDone: add: a, b; fetch: cluster",
			},
			{pass(state.Unchanged, "c2"), ""},
		},
		"a repair that is undone": {
			{pass(state.Applied, "c1", did("repair", "a")), "Keelson prod: applied at commit c1\nDone: repair: a"},
			{idle, ""},
			{pass(state.Applied, "c1", did("repair", "a")), ""},
			{
				pass(state.Applied, "c1", did("repair", "a"), func(r *Report) {
					r.Finished = r.Finished.Add(24 * time.Hour)
				}),
				"Keelson prod: applied at commit c1\nDone: repair: a",
			},
		},
		"a failure in changing words, and again later": {
			{
				pass(state.Failed, "c1", failure("the API does not answer: EOF")),
				"Keelson prod: failed at commit c1\nthe API does not answer: EOF",
			},
			{pass(state.Interrupted, "c1", failure("stopped")), ""},
			{pass(state.Failed, "c1", failure("the API does not answer: it timed out")), ""},
			{
				pass(state.Failed, "c1", failure("etcd has no quorum")),
				"Keelson prod: failed at commit c1\netcd has no quorum",
			},
			{idle, over},
			{idle, ""},
			{
				pass(state.Failed, "c1", failure("etcd has no quorum")),
				"Keelson prod: failed at commit c1\netcd has no quorum",
			},
		},
		"a host that fails each try": {
			{
				pass(state.Partial, "c1", did("prepare", "w"), host(state.HostFailed, "no kubelet\nits journal")),
				"Keelson prod: partial at commit c1\nDone: prepare: w\nw, failed: no kubelet",
			},
			{pass(state.Partial, "c1", host(state.HostWaiting, "for a")), ""},
			{pass(state.Partial, "c1", did("clean", "w"), host(state.HostUnreachable, "no route")), ""},
			{
				pass(state.Failed, "c1", blind, failure("the disk is full")),
				"Keelson prod: failed at commit c1\nthe disk is full",
			},
			{
				pass(state.Partial, "c2", did("add", "b"), host(state.HostFailed, "no kubelet")),
				"Keelson prod: partial at commit c2\nDone: add: b",
			},
		},
		"work of no host": {
			{pass(state.Partial, "c1", addons), "Keelson prod: partial at commit c1\naddons, failed: it broke"},
			{pass(state.Partial, "c1", addons), ""},
			{idle, over},
		},
		"a refusal around an outage": {
			{
				pass(state.Refused, "c2", refusal("signature", false)),
				"Keelson prod: refused at commit c2\nRefused (signature): No.",
			},
			{
				pass(state.Failed, "c1", outage("repository r: 503")),
				"Keelson prod: failed at commit c1\nrepository r: 503",
			},
			{pass(state.Failed, "c1", outage("repository r: refused")), ""},
			{pass(state.Refused, "c2", refusal("signature", false)), ""},
			{
				pass(state.Refused, "c3", refusal("approval", true)),
				"Keelson prod: refused at commit c3\nRefused (approval): No.\nTo go ahead, run `keelson approve 0123`.",
			},
		},
		"a pause while commits arrive": {
			{
				pass(state.Refused, "c1", refusal("paused", false)),
				"Keelson prod: refused at commit c1\nRefused (paused): No.",
			},
			{pass(state.Refused, "c2", refusal("paused", false)), ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			// Each pass is a new process.
			stored := NewOutbox().Encode()
			for _, turn := range turns {
				outbox := NewOutbox()
				expect.OK(t, outbox.Load(stored))
				outbox.Add(turn.report)
				expect.Same(t, turn.want, strings.Join(outbox.Unsent, "\n\n"))
				outbox.Unsent = nil
				stored = outbox.Encode()
			}
		})
	}
}

func TestAnIdlePassLeavesTheOutboxAlone(t *testing.T) {
	outbox := NewOutbox()
	outbox.Add(pass(state.Applied, "c1", did("add", "a")))
	before := string(outbox.Encode())
	outbox.Add(pass(state.Unchanged, "c1"))
	expect.Same(t, before, string(outbox.Encode()))
}

func TestAnOutboxOfFormat1IsRead(t *testing.T) {
	stored := `{"formatVersion":1,"standing":["host w"],"commit":"c1","work":"ab","unsent":["hello"]}`
	outbox := NewOutbox()
	expect.Error(t, outbox.Load([]byte(stored[:40])), "damaged")
	outbox.Unsent = []string{"later"}
	expect.OK(t, outbox.Load([]byte(stored)))
	expect.Same(t, Outbox{1, []string{"host w"}, "c1", "ab", []string{"hello", "later"}}, outbox)
}

func TestMessagesAndTheirQueueAreBounded(t *testing.T) {
	outbox := NewOutbox()
	for i := range maxUnsent + 5 {
		report := pass(state.Failed, fmt.Sprint(i), failure(strings.Repeat("é", 10_000)))
		for j := range 500 {
			report.Hosts = append(report.Hosts, state.HostResult{Name: fmt.Sprint(i, "-", j), Result: state.HostFailed})
		}
		outbox.Add(report)
	}
	expect.Same(t, maxUnsent, len(outbox.Unsent))
	oldest := outbox.Unsent[0]
	if !strings.HasPrefix(oldest, "Keelson prod: failed at commit 5\n") ||
		!strings.HasSuffix(oldest, "more; see `keelson status`.") || len([]rune(oldest)) > 4000 {
		t.Errorf("the oldest message is %q", oldest)
	}
}
