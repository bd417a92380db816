package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Journal is where steps write their intent and their outcome.
type Journal interface {
	View(func(*state.State))
	Update(note string, edit func(*state.State) state.Change) error
	PutSecret(name string, data []byte) error
}

// Job is a plan's steps, with what they need.
type Job struct {
	Steps []*step.Step
	// Commit is the commit that the steps work towards.
	Commit string
	// Keys may be nil when they are those of the last observation. A restore can bring others.
	Keys *pki.Keys
	// Journal may be nil for steps that only stage.
	Journal   Journal
	Snapshots *snapshot.Store
	// Epoch is what the steps run under, and Witnesses are hosts that have it. Steps that only stage need neither.
	Epoch     state.Epoch
	Witnesses []spec.Host
	// Stop, once closed, lets the running steps end and starts no more.
	Stop <-chan struct{}
	// Progress is told when a step starts and ends, and with a detail, what it waits for. It is called concurrently.
	Progress func(result state.StepResult, detail string)
}

// runner runs one job.
type runner struct {
	*Executor
	Job
	slots chan struct{}
	// halt ends the job when the state cannot be written, or another copy of it has taken the hosts.
	halt context.CancelCauseFunc

	results map[*step.Step]*outcome

	firstAPIServer sync.Once
}

type outcome struct {
	ended  chan struct{}
	result state.StepResult
}

// Run runs the steps as a graph, on the machines of the last observation. The
// error is only for what ends the whole job; a step's failure is in its result.
func (e *Executor) Run(ctx context.Context, job Job) ([]state.StepResult, error) {
	if job.Keys != nil {
		if err := e.useKeys(job.Keys); err != nil {
			return nil, err
		}
	}
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	r := &runner{Executor: e, Job: job, slots: make(chan struct{}, parallelHosts), halt: halt, results: map[*step.Step]*outcome{}}
	for _, s := range job.Steps {
		r.results[s] = &outcome{ended: make(chan struct{})}
	}
	watching, endWatch := context.WithCancel(ctx)
	var group, watch sync.WaitGroup
	watch.Go(func() { r.watchFence(watching) })
	for _, s := range job.Steps {
		group.Go(func() {
			r.results[s].result = r.runStep(ctx, s)
			close(r.results[s].ended)
		})
	}
	group.Wait()
	endWatch()
	watch.Wait()
	var results []state.StepResult
	for _, s := range job.Steps {
		if !s.Hidden() {
			results = append(results, r.results[s].result)
		}
	}
	return results, context.Cause(ctx)
}

func (r *runner) stopping(ctx context.Context) bool {
	select {
	case <-r.Stop:
		return true
	default:
		return ctx.Err() != nil
	}
}

func (r *runner) runStep(ctx context.Context, s *step.Step) state.StepResult {
	t := &task{runner: r, Step: s, result: state.StepResult{Action: string(s.Action()), Host: s.Host, Role: s.Role, Reason: s.Reason, Status: state.StepSkipped}}
	for _, need := range s.Needs {
		if <-r.results[need].ended; r.results[need].result.Status != state.StepDone {
			return t.result
		}
	}
	r.slots <- struct{}{}
	defer func() { <-r.slots }()
	if r.stopping(ctx) || t.pastWindow() || !t.record("begin", s.Begin) {
		return t.result
	}
	t.result.Status, t.result.Started = state.StepRunning, time.Now()
	t.report("")
	err := t.perform(ctx)
	t.result.Seconds = time.Since(t.result.Started).Seconds()
	if overtaken, refused := errors.AsType[*OvertakenError](err); refused {
		r.halt(overtaken)
	}
	switch news := outdated(""); {
	case err == nil:
		t.result.Status = state.StepSkipped
		if t.record("done", func(current *state.State) state.Change { return s.Done(current, time.Now().UTC()) }) {
			t.result.Status = state.StepDone
		}
	case errors.As(err, &news):
		t.result.Status, t.result.Error = state.StepSkipped, news.Error()
	case r.stopping(ctx):
		// It may have failed only because other steps were not started. The next pass runs it again.
		t.result.Status, t.result.Error = state.StepSkipped, "interrupted"
	default:
		t.result.Status, t.result.Error = state.StepFailed, t.conceal(err.Error())
		cause := fmt.Sprintf("%s: %s", s, t.result.Error)
		t.record("failed", func(current *state.State) state.Change { return s.Fail(current, cause, time.Now().UTC()) })
	}
	t.report("")
	return t.result
}

// outdated ends a step that has found what its plan did not know. It is no failure: the next plan takes it into account.
type outdated string

func (o outdated) Error() string { return string(o) }

func (t *task) pastWindow() bool { return !t.NotAfter.IsZero() && time.Now().After(t.NotAfter) }

// record writes to the journal, and reports whether that worked.
func (t *task) record(what string, edit func(*state.State) state.Change) bool {
	if t.Journal == nil || t.Hidden() && t.Work == "" {
		return true
	}
	err := t.Journal.Update(what+": "+t.String(), edit)
	if err != nil {
		t.halt(err)
	}
	return err == nil
}

func (t *task) report(detail string) {
	if t.Progress != nil && !t.Hidden() {
		t.Progress(t.result, detail)
	}
}
