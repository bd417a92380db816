package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/state"
)

// shortestGap is the least that shows as more than zero in the table.
const shortestGap = time.Millisecond

// timing is a line of --timings. Its start counts from that of the pass.
type timing struct {
	start, took time.Duration
	stage, step string
}

// timingsOf lists a pass's critical path, with the gaps in it.
func timingsOf(pass state.Pass) (lines []timing) {
	reached := pass.Started
	gapUntil := func(moment time.Time) {
		if gap := moment.Sub(reached); gap >= shortestGap {
			lines = append(lines, timing{start: reached.Sub(pass.Started), took: gap, stage: "gap"})
		}
	}
	for _, span := range pass.CriticalPath {
		gapUntil(span.Started)
		reached = span.End()
		lines = append(lines, timing{
			span.Started.Sub(pass.Started), reached.Sub(span.Started), string(span.Stage), span.Step,
		})
	}
	gapUntil(pass.Finished)
	return lines
}

func (p *progress) timings(pass state.Pass) {
	var text page
	text.linef("\nCritical path, in seconds:\n%9s %9s  %s", "START", "TOOK", "WHAT")
	for _, line := range timingsOf(pass) {
		text.linef("%9.3f %9.3f  %s", line.start.Seconds(), line.took.Seconds(), cmp.Or(line.step, "("+line.stage+")"))
	}
	text.linef("%9s %9.3f  in all", "", pass.Finished.Sub(pass.Started).Seconds())
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(p.out, quote.Printable(text.text.String()))
}

// timedLog is a JSON log with --timings.
type timedLog struct{ jsonLog }

// Pass implements daemon.Output.
func (l timedLog) Pass(pass state.Pass) {
	for _, line := range timingsOf(pass) {
		l.record(slog.LevelInfo, "timing", slog.String("stage", line.stage), slog.String("step", line.step),
			slog.Float64("start", line.start.Seconds()), slog.Float64("seconds", line.took.Seconds()))
	}
	l.jsonLog.Pass(pass)
}
