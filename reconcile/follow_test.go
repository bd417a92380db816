package reconcile

import (
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestARequestEndsWithThePassAfterOneThatWasInterrupted(t *testing.T) {
	p := newPass(t)
	var looked time.Time
	for i, pass := range []state.Pass{
		{Outcome: state.Applied, Requests: []string{"another"}},
		{Outcome: state.Interrupted, Requests: []string{"reboot"}},
		{Outcome: state.Interrupted},
		{Outcome: state.Refused},
	} {
		pass.Finished = noon.Add(time.Duration(i) * time.Second)
		expect.Same(t, nil, p.writer.Record(pass))
		ended, found := p.passFor("reboot", &looked)
		expect.Same(t, pass.Outcome == state.Refused, found)
		if found {
			expect.Same(t, pass, ended)
		}
	}
}
