package reconcile

import (
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestAPassKeepsTheWarningsAboutHostsThatJoined(t *testing.T) {
	p := newPass(t)
	claimed := func(name string) *state.Host { return &state.Host{Entry: spec.Host{Name: name}, Claimed: true} }
	p.notePreflight(&diff.Plan{
		Steps:    []*step.Step{{Op: &op.Prepare{}, Target: op.Target{Host: "new"}}, {Op: &op.Prepare{}, Target: op.Target{Host: "rolled-back"}}, {Op: &op.Configure{}, Target: op.Target{Host: "old"}}},
		Warnings: []string{"new: little memory", "new: said again", "rolled-back: little disk", "old: passing", "etcd has a learner"},
	})
	expect.Same(t, nil, p.writer.Update("joined", func(*state.State) state.Change {
		return state.Change{Hosts: map[string]*state.Host{"new": claimed("new"), "old": claimed("old")}}
	}))
	p.last = &diff.Plan{Warnings: []string{"new: said again"}}
	p.conclude(nil)
	expect.Same(t, []string{"new: said again", "new: little memory"}, p.record.Warnings)
}
