package reconcile

import (
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

func TestTheCriticalPathFollowsTheNeedThatEndedLast(t *testing.T) {
	var steps []*step.Step
	var results []state.StepResult
	add := func(host string, start time.Duration, seconds float64, needs ...*step.Step) *step.Step {
		steps = append(steps, &step.Step{
			Op:     &op.Prepare{},
			Target: op.Target{Host: host},
			Needs:  needs,
		})
		results = append(results, state.StepResult{Started: noon.Add(start * time.Second), Seconds: seconds})
		return steps[len(steps)-1]
	}
	gate := &step.Step{
		Op:    &op.Gate{},
		Needs: []*step.Step{add("quick", 0, 1), add("slow", 1, 2)},
	}
	steps = append(steps, gate)
	last := add("last", 4, 2, gate)
	add("long", 0, 5)
	steps = append(steps, &step.Step{Op: &op.Verify{}, Needs: []*step.Step{last}})
	results = append(results, state.StepResult{Status: state.StepSkipped})

	var watch stopwatch
	watch.ran(steps, results)
	expect.Same(t, []state.Span{
		{Stage: state.StageExecute, Step: "prepare slow", Started: noon.Add(time.Second), Seconds: 2},
		{Stage: state.StageExecute, Step: "prepare last", Started: noon.Add(4 * time.Second), Seconds: 2},
	}, watch.path())
}
