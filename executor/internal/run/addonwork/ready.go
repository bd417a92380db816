package addonwork

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

const (
	// steadyFor is how long a workload must stay ready. With no readiness probe, it is ready until it crashes.
	steadyFor = 3 * time.Second
	// explainEvery is how often a wait looks for the pods' own reason.
	explainEvery = 5 * time.Second
)

// Await waits until an add-on's objects are ready.
func Await(ctx context.Context, t *run.Task, o *op.AwaitAddon) error {
	entries := slices.DeleteFunc(slices.Clone(t.StateNow().Objects), func(entry state.Object) bool {
		return entry.Addon != o.Name
	})
	return conclude(ctx, t, awaitReady(ctx, t, entries, o.Timeout))
}

func awaitReady(ctx context.Context, t *run.Task, entries []state.Object, timeout time.Duration) error {
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	w := newWatch(t, entries, func(live facts.Object) string { return live.Unready })
	workloads := slices.DeleteFunc(slices.Clone(w.ids), func(id state.ObjectID) bool {
		return id.Group != "apps" && !id.Is("", "Pod")
	})
	var readySince time.Time
	// What is ready at the last moment still gets the time to show that it stays so.
	return wait.Until(ctx, timeout+steadyFor, retryInterval, func(ctx context.Context) error {
		if err := w.check(ctx); err != nil || len(workloads) == 0 {
			readySince = time.Time{}
			return err
		}
		if readySince.IsZero() {
			readySince = time.Now()
		}
		if time.Since(readySince) < steadyFor {
			return cmp.Or(w.last, errors.New("it has only just become ready"))
		}
		for _, id := range workloads {
			if restarting := t.Kube.Restarting(ctx, id); restarting != "" {
				readySince, w.last = time.Time{}, fmt.Errorf("%s is not ready: %s", id, restarting)
				return w.last
			}
		}
		return ctx.Err()
	})
}

// watch asks whether objects are ready.
type watch struct {
	*run.Task
	ids          []state.ObjectID
	asked, lapse map[state.ObjectID]bool
	lacks        func(facts.Object) string
	report       func(kind state.WaitKind, detail string, names ...string)

	// last is the latest explanation, which is of lastID.
	last      error
	lastID    state.ObjectID
	explained time.Time
}

func newWatch(t *run.Task, entries []state.Object, lacks func(facts.Object) string) *watch {
	w := &watch{
		Task: t, lacks: lacks, report: t.ReportWaits(),
		asked: map[state.ObjectID]bool{}, lapse: map[state.ObjectID]bool{},
	}
	for _, entry := range entries {
		if addon.HasReadiness(entry.ObjectID) {
			w.ids = append(w.ids, entry.ObjectID)
			w.asked[entry.ObjectID], w.lapse[entry.ObjectID] = true, entry.Expires && !entry.Failed
		}
	}
	return w
}

// check names one that has failed, or else the first that is not ready.
func (w *watch) check(ctx context.Context) error {
	objects := w.Kube.Read(ctx, w.ids, w.asked)
	if ctx.Err() != nil {
		return cmp.Or(w.last, ctx.Err())
	}
	for _, id := range w.ids {
		if live, _ := objects[id].Get(); live.Failed {
			failure := fmt.Errorf("%s has failed: %s", id, w.WhyUnready(ctx, id, live))
			return wait.Final{Err: errors.Join(failure, w.noteFailure(id))}
		}
	}
	for _, id := range w.ids {
		observed, exists := objects[id]
		live, known := observed.Get()
		live.Unready = w.lacks(live)
		switch {
		case !exists && !w.lapse[id]:
			return fmt.Errorf("%s is missing", id)
		case exists && !known:
			return fmt.Errorf("%s cannot be read: %s", id, observed.Why())
		case live.Unready != "":
			return w.explain(ctx, id, live)
		}
	}
	return nil
}

// noteFailure keeps a Job that fails and then expires from looking like one that has run.
func (w *watch) noteFailure(id state.ObjectID) error {
	entry := w.StateNow().Inventory()[id]
	if !entry.Expires {
		return nil
	}
	entry.Failed = true
	return w.Journal.Update("failed: "+id.String(), func(*state.State) state.Change {
		return state.Change{Inventory: state.InventoryEdit{Put: []state.Object{entry}}}
	})
}

func (w *watch) explain(ctx context.Context, id state.ObjectID, live facts.Object) error {
	if id == w.lastID && time.Since(w.explained) < explainEvery {
		return w.last
	}
	why := fmt.Errorf("%s is not ready: %s", id, w.WhyUnready(ctx, id, live))
	if ctx.Err() != nil {
		return cmp.Or(w.last, why)
	}
	w.last, w.lastID, w.explained = why, id, time.Now()
	w.report(state.WaitObject, why.Error(), id.String())
	return why
}
