// Package run runs steps as a graph, with their deadlines, journal entries and progress. The packages below it
// each carry out one family of operations.
package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/proof"
	"keelson.dev/keelson/executor/internal/wait"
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
	// Decrypted are the values of its encrypted files, which no error may show.
	Decrypted []string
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
	// Yield, once closed, lets the hosts that are being changed finish, and begins no other. It gives up a drain.
	Yield <-chan struct{}
	// BeforeBatch, if set, is called before each step that yields, and may close Yield. It is called concurrently.
	BeforeBatch func(context.Context)
	// Progress is told when a step starts and ends, and with a detail, what it waits for. It is called concurrently.
	Progress func(result state.StepResult, detail string)
}

// runner runs one job.
type runner struct {
	*observe.Fleet
	Job
	perform Perform
	slots   chan struct{}
	// halt ends the job when the state cannot be written, or another copy of it has taken the hosts.
	halt context.CancelCauseFunc

	results map[*step.Step]*outcome

	HeadStart *proof.HeadStart
}

type outcome struct {
	ended  chan struct{}
	result state.StepResult
}

// Perform carries out one step.
type Perform func(context.Context, *Task) error

// All runs the steps as a graph, on the machines of the last observation. The
// error is only for what ends the whole job; a step's failure is in its result.
func All(ctx context.Context, e *observe.Fleet, job Job, perform Perform) ([]state.StepResult, error) {
	if job.Keys != nil {
		if err := e.UseKeys(job.Keys); err != nil {
			return nil, err
		}
	}
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	r := &runner{
		Fleet:     e,
		Job:       job,
		perform:   perform,
		slots:     make(chan struct{}, observe.ParallelHosts),
		halt:      halt,
		results:   map[*step.Step]*outcome{},
		HeadStart: proof.NewHeadStart(ctx),
	}
	defer r.HeadStart.Close()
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

func (r *runner) Stopping(ctx context.Context) bool {
	select {
	case <-r.Stop:
		return true
	default:
		return ctx.Err() != nil
	}
}

func (r *runner) runStep(ctx context.Context, s *step.Step) state.StepResult {
	t := &Task{
		runner: r,
		Step:   s,
		Result: state.StepResult{
			Action: string(s.Action()), Host: s.Host, Role: s.Role, Reason: s.Reason, Status: state.StepSkipped,
		},
	}
	for _, need := range s.Needs {
		<-r.results[need].ended
		if r.results[need].result.Status != state.StepDone {
			return t.Result
		}
	}
	r.slots <- struct{}{}
	defer func() { <-r.slots }()
	if s.Yields && r.BeforeBatch != nil {
		r.BeforeBatch(ctx)
	}
	if r.Stopping(ctx) || t.Yielding() || t.PastWindow() || !t.record("begin", s.Begin) {
		return t.Result
	}
	t.Result.Status, t.Result.Started = state.StepRunning, time.Now()
	t.Report("")
	err := r.perform(ctx, t)
	t.Result.Seconds = time.Since(t.Result.Started).Seconds()
	if overtaken, refused := errors.AsType[*observe.OvertakenError](err); refused {
		r.halt(overtaken)
	}
	switch news := Outdated(""); {
	case err == nil:
		t.Result.Status = state.StepSkipped
		if t.record("done", func(current *state.State) state.Change { return s.Done(current, time.Now().UTC()) }) {
			t.Result.Status = state.StepDone
		}
	case errors.As(err, &news):
		t.Result.Status, t.Result.Error = state.StepSkipped, news.Error()
	case t.Yielding() && t.Effects().Interruptible():
		t.Result.Status, t.Result.Error = state.StepSkipped, "given up for a newer commit"
	case r.Stopping(ctx):
		// It may have failed only because other steps were not started. The next pass runs it again.
		t.Result.Status, t.Result.Error = state.StepSkipped, "interrupted"
		if !errors.Is(err, context.Canceled) {
			t.Result.Error += ": " + t.Redact(err.Error())
		}
	default:
		t.Result.Status, t.Result.Error = state.StepFailed, t.Redact(err.Error())
		cause := fmt.Sprintf("%s: %s", s, t.Result.Error)
		t.record("failed", func(current *state.State) state.Change { return s.Fail(current, cause, time.Now().UTC()) })
	}
	t.Report("")
	return t.Result
}

// Outdated ends a step that has found what its plan did not know. It is no failure: the next plan takes it into
// account.
type Outdated string

func (o Outdated) Error() string { return string(o) }

// watchFence ends the job when a newer copy of the state has taken the hosts. They refuse its scripts by themselves,
// but etcd and Kubernetes know nothing of epochs.
func (r *runner) watchFence(ctx context.Context) {
	ticker := time.NewTicker(observe.FenceInterval)
	defer ticker.Stop()
	for turn := 0; len(r.Witnesses) > 0; turn++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		entry := r.Witnesses[turn%len(r.Witnesses)]
		// A host that does not answer is for its steps to report.
		_ = wait.Within(ctx, observe.FenceInterval, func(ctx context.Context) error {
			held, err := r.MachineAt(entry).ReadEpoch(ctx)
			if err == nil && held.Supersedes(r.Epoch) {
				r.halt(&observe.OvertakenError{Host: entry.Name, Held: held})
			}
			return err
		})
	}
}
