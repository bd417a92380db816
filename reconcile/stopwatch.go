package reconcile

import (
	"slices"
	"time"

	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// stopwatch gathers a pass's critical path. Stages follow one another, so all of them are on it.
type stopwatch struct {
	spans []state.Span
	// running is set while the last span has not ended.
	running bool
}

// begin ends the stage before. The spans of the stage that executes are its steps, which ran adds.
func (w *stopwatch) begin(stage state.Stage) {
	w.end()
	if stage == state.StageExecute {
		return
	}
	w.spans, w.running = append(w.spans, state.Span{Stage: stage, Started: time.Now().UTC()}), true
}

func (w *stopwatch) end() {
	if w.running {
		last := &w.spans[len(w.spans)-1]
		last.Seconds, w.running = max(0, time.Since(last.Started).Seconds()), false
	}
}

func (w *stopwatch) path() []state.Span {
	w.end()
	return w.spans
}

// link is a step that ran, and the one of its needs that ended last.
type link struct {
	span  state.Span
	after *link
}

func lastToEnd(a, b *link) *link {
	if a == nil || b != nil && b.span.End().After(a.span.End()) {
		return b
	}
	return a
}

// ran adds the chain of steps that leads to the one that ended last. There is a result for each step but the gates.
func (w *stopwatch) ran(steps []*step.Step, results []state.StepResult) {
	links := make(map[*step.Step]*link, len(steps))
	var last *link
	for _, s := range steps {
		for _, need := range s.Needs {
			links[s] = lastToEnd(links[s], links[need])
		}
		if s.Hidden() || len(results) == 0 {
			continue
		}
		if result := results[0]; !result.Started.IsZero() {
			links[s] = &link{
				state.Span{
					Stage: state.StageExecute, Step: s.String(), Started: result.Started.UTC(), Seconds: result.Seconds,
				},
				links[s],
			}
			last = lastToEnd(last, links[s])
		}
		results = results[1:]
	}
	first := len(w.spans)
	for ; last != nil; last = last.after {
		w.spans = append(w.spans, last.span)
	}
	slices.Reverse(w.spans[first:])
}
