package main

import (
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/state"
)

func TestTimingsShowTheGapsInThePath(t *testing.T) {
	at := func(milliseconds int64) time.Time { return time.UnixMilli(1e12 + milliseconds) }
	var out strings.Builder
	(&progress{out: &out}).timings(state.Pass{Started: at(0), Finished: at(4000), CriticalPath: []state.Span{
		{Stage: state.StageObserve, Started: at(0), Seconds: 0.25},
		{Stage: state.StagePlan, Started: at(250), Seconds: 0.25},
		{Stage: state.StageExecute, Step: "prepare w-1", Started: at(750), Seconds: 3},
	}})
	const want = `
Critical path, in seconds:
    START      TOOK  WHAT
    0.000     0.250  (observe)
    0.250     0.250  (plan)
    0.500     0.250  (gap)
    0.750     3.000  prepare w-1
    3.750     0.250  (gap)
              4.000  in all
`
	if out.String() != want {
		t.Errorf("got:%s\nwant:%s", &out, want)
	}
}
