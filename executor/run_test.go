package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

var errDiskFull = errors.New("the disk is full")

// memoryJournal fails at the note failAt.
type memoryJournal struct {
	run.Journal
	failAt string

	mu    sync.Mutex
	state state.State
	notes []string
}

func (j *memoryJournal) Update(note string, edit func(*state.State) state.Change) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if note == j.failAt {
		return errDiskFull
	}
	j.state.Apply(edit(&j.state))
	j.notes = append(j.notes, note)
	return nil
}

// passing has no machine and no hooks, so it touches nothing.
func passing(host string, needs ...*step.Step) *step.Step {
	return &step.Step{
		Op:     &op.Hook{},
		Target: op.Target{Host: host, Layout: &component.Layout{Spec: &spec.Cluster{}}},
		Needs:  needs,
		Work:   state.WorkHooks,
	}
}

func failing(host string, needs ...*step.Step) *step.Step {
	s := passing(host, needs...)
	s.Op = &fly{}
	return s
}

// fly is an operation that nothing runs.
type fly struct{ op.Label }

func (*fly) Action(op.Target) op.Action { return "fly" }

func gate(needs ...*step.Step) *step.Step { return &step.Step{Op: &op.Gate{}, Needs: needs} }

// whileRunning holds each step until during returns.
func whileRunning(during func(host string)) func(state.StepResult, string) {
	return func(result state.StepResult, _ string) {
		if result.Status == state.StepRunning {
			during(result.Host)
		}
	}
}

func statuses(results []state.StepResult) (all []string) {
	for _, result := range results {
		all = append(all, result.Host+" "+string(result.Status))
	}
	return all
}

func TestStepsWaitOnlyForWhatTheyNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, quick := passing("slow"), passing("quick")
		both := gate(slow, quick)
		start := time.Now()
		results := expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
			Steps:   []*step.Step{slow, quick, both, passing("after-both", both), passing("after-quick", quick)},
			Journal: &memoryJournal{},
			Progress: whileRunning(func(host string) {
				time.Sleep(map[string]time.Duration{"slow": time.Minute, "quick": time.Second}[host])
			}),
		}))
		expect.Same(t, []string{"slow done", "quick done", "after-both done", "after-quick done"}, statuses(results))
		for i, want := range []time.Duration{0, 0, time.Minute, time.Second} {
			expect.Same(t, want, results[i].Started.Sub(start))
		}
		expect.Same(t, 60, results[0].Seconds)
	})
}

func TestOnlySoManyStepsRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := Job{Journal: &memoryJournal{}, Progress: whileRunning(func(string) { time.Sleep(time.Second) })}
		for i := range observe.ParallelHosts + 3 {
			job.Steps = append(job.Steps, passing(fmt.Sprint(i)))
		}
		start, waves := time.Now(), map[time.Duration]int{}
		for _, result := range expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), job)) {
			waves[result.Started.Sub(start)]++
		}
		expect.Same(t, map[time.Duration]int{0: observe.ParallelHosts, time.Second: 3}, waves)
	})
}

func TestIntentIsRecordedBeforeAStepAndItsOutcomeBeforeTheNext(t *testing.T) {
	journal, a := &memoryJournal{}, passing("a")
	between := gate(a)
	expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
		Steps: []*step.Step{a, between, passing("b", between)}, Journal: journal,
		Progress: func(result state.StepResult, _ string) {
			journal.notes = append(journal.notes, result.Host+" is "+string(result.Status))
		},
	}))
	expect.Same(t, []string{
		"begin: hook a", "a is running", "done: hook a", "a is done", "begin: hook b", "b is running", "done: hook b",
		"b is done",
	}, journal.notes)
}

func TestAFailureSkipsWhatNeedsItAndNothingElse(t *testing.T) {
	journal := &memoryJournal{}
	broken := failing("broken")
	sound := passing("sound")
	both := gate(sound, broken)
	child := passing("child", both)
	results := expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
		Steps:   []*step.Step{broken, sound, both, child, passing("grandchild", child), passing("other", sound)},
		Journal: journal,
	}))
	expect.Same(t, []string{"broken failed", "sound done", "child skipped", "grandchild skipped", "other done"},
		statuses(results))
	expect.Same(t, `the action "fly" is unknown`, results[0].Error)
	expect.Same(t, time.Time{}, results[2].Started)
	expect.Same(t, []string{
		"begin: fly broken", "begin: hook other", "begin: hook sound", "done: hook other", "done: hook sound",
		"failed: fly broken",
	}, slices.Sorted(slices.Values(journal.notes)))
	expect.Same(t, `fly broken: the action "fly" is unknown`, journal.state.Cluster.Failures[state.WorkHooks].Cause)
}

func TestAFailureIsRedactedInTheResultAndTheState(t *testing.T) {
	journal, s := &memoryJournal{}, failing("a")
	s.Layout.Secrets = map[string]string{"KEELSON_SECRET_A": "unknown"}
	results := expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
		Steps: []*step.Step{s}, Journal: journal,
	}))
	expect.Same(t, `the action "fly" is ***`, results[0].Error)
	expect.Same(t, `fly a: the action "fly" is ***`, journal.state.Cluster.Failures[state.WorkHooks].Cause)
}

func TestStopLetsRunningStepsEndAndStartsNoMore(t *testing.T) {
	journal := &memoryJournal{}
	stop := make(chan struct{})
	a := passing("a")
	results := expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
		Steps: []*step.Step{a, passing("b", a)}, Journal: journal, Stop: stop,
		Progress: whileRunning(func(string) { close(stop) }),
	}))
	expect.Same(t, []string{"a done", "b skipped"}, statuses(results))
	expect.Same(t, []string{"begin: hook a", "done: hook a"}, journal.notes)
}

func TestAFailureAfterStopEarnsNoBackOff(t *testing.T) {
	journal, stop := &memoryJournal{}, make(chan struct{})
	results := expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
		Steps: []*step.Step{failing("a")}, Journal: journal, Stop: stop,
		Progress: whileRunning(func(string) { close(stop) }),
	}))
	expect.Same(t, []string{"a skipped"}, statuses(results))
	expect.Same(t, `interrupted: the action "fly" is unknown`, results[0].Error)
	expect.Same(t, nil, journal.state.Cluster.Failures)
}

func TestACancelledJobStartsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	journal := &memoryJournal{}
	results, err := (&Executor{new(observe.Fleet)}).Run(ctx, Job{Steps: []*step.Step{passing("a")}, Journal: journal})
	expect.Same(t, true, errors.Is(err, context.Canceled))
	expect.Same(t, []string{"a skipped"}, statuses(results))
	expect.Same(t, nil, journal.notes)
}

func TestAJournalThatFailsEndsTheWholeJob(t *testing.T) {
	for _, c := range []struct {
		failAt string
		step   func(string, ...*step.Step) *step.Step
		status string
		ran    bool
	}{
		{"begin: hook a", passing, "a skipped", false},
		{"done: hook a", passing, "a skipped", true},
		{"failed: fly a", failing, "a failed", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			// The journal fails while slow is under way.
			first, slow := passing("first"), passing("slow")
			results, err := (&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
				Steps:   []*step.Step{first, c.step("a", first), slow, passing("unrelated", slow)},
				Journal: &memoryJournal{failAt: c.failAt},
				Progress: whileRunning(func(host string) {
					time.Sleep(map[string]time.Duration{"first": time.Second, "slow": time.Minute}[host])
				}),
			})
			expect.Same(t, true, errors.Is(err, errDiskFull))
			expect.Same(t, []string{"first done", c.status, "slow done", "unrelated skipped"}, statuses(results))
			expect.Same(t, c.ran, !results[1].Started.IsZero())
		})
	}
}

func TestNoStepBeginsAfterItsWindowHasClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := passing("first")
		second := passing("second", first)
		first.NotAfter, second.NotAfter = time.Now().Add(time.Minute), time.Now().Add(time.Minute)
		results := expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
			Steps: []*step.Step{first, second}, Journal: &memoryJournal{},
			Progress: whileRunning(func(string) { time.Sleep(time.Hour) }),
		}))
		expect.Same(t, []string{"first done", "second skipped"}, statuses(results))
	})
}
