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
	about := func(host, message string) diff.Notice {
		return diff.Notice{Code: diff.NoticePreflight, Host: host, Message: message}
	}
	p.notePreflight(&diff.Plan{
		Steps: []*step.Step{
			{Op: &op.Prepare{}, Target: op.Target{Host: "new"}},
			{Op: &op.Prepare{}, Target: op.Target{Host: "rolled-back"}},
			{Op: &op.Configure{}, Target: op.Target{Host: "old"}},
		},
		Notices: []diff.Notice{
			about("new", "little memory"), about("new", "said again"), about("rolled-back", "little disk"),
			about("old", "passing"), {Code: diff.NoticePass, Host: "new", Message: "it has a learner"},
		},
	})
	expect.Same(t, nil, p.writer.Update("joined", func(*state.State) state.Change {
		return state.Change{Hosts: map[string]*state.Host{"new": claimed("new"), "old": claimed("old")}}
	}))
	p.decision.Last = &diff.Plan{Notices: []diff.Notice{about("new", "said again")}}
	p.conclude(nil)
	expect.Same(t, []string{"new: said again", "new: little memory"}, p.record.Warnings)
}
