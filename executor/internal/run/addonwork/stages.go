package addonwork

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/state"
)

const (
	// parallelObjects bounds the requests of one add-on.
	parallelObjects = 16
	retryInterval   = 500 * time.Millisecond
	// namedFailures keeps one cause from filling a screen.
	namedFailures = 10
)

// job is the work on one object.
type job struct {
	state.ObjectID
	do func(context.Context) error
}

// inApplyOrder makes a stage of each kind: definitions and Namespaces first, and webhooks last.
func inApplyOrder(jobs []job) (stages [][]job) {
	byKind := map[schema.GroupKind][]job{}
	for _, j := range jobs {
		kind := schema.GroupKind{Group: j.Group, Kind: j.Kind}
		byKind[kind] = append(byKind[kind], j)
	}
	for _, kind := range slices.SortedFunc(maps.Keys(byKind), func(a, b schema.GroupKind) int {
		if ssa.IsLessThan(a, b) {
			return -1
		}
		return 1
	}) {
		stages = append(stages, byKind[kind])
	}
	return stages
}

// inPruneOrder has webhooks go first, and custom objects while their controllers still run.
func inPruneOrder(jobs []job) [][]job {
	stages := make([][]job, 4)
	for _, j := range jobs {
		stage := 2
		switch {
		case addon.Intercepts(j.ObjectID):
			stage = 0
		case addon.IsCustom(j.ObjectID):
			stage = 1
		case addon.IsDefinition(j.ObjectID), addon.IsNamespace(j.ObjectID):
			stage = 3
		}
		stages[stage] = append(stages[stage], j)
	}
	return stages
}

// inStages runs the jobs of each stage side by side. Those that lack a kind, a namespace or a webhook's answer are
// tried again after the others, which may bring it.
func (l ledger) inStages(ctx context.Context, stages [][]job) (failures []error) {
	interruptible, cancel := l.UntilStopped(ctx)
	defer cancel()
	report := l.ReportChanges()
	var began time.Time
	for {
		var waiting [][]job
		var causes []error
		for _, stage := range stages {
			var again []job
			for i, err := range sideBySide(ctx, stage) {
				switch waited := time.Since(began); {
				case err == nil:
				case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
					return append(failures, err)
				case errors.As(err, new(kube.AbsentError)) && (began.IsZero() || waited < wait.KindLimit),
					errors.As(err, new(kube.WebhookError)) && (began.IsZero() || waited < l.timeout):
					again, causes = append(again, stage[i]), append(causes, err)
				default:
					failures = append(failures, err)
				}
			}
			waiting = append(waiting, again)
		}
		if len(causes) == 0 {
			return failures
		}
		stages = waiting
		if began.IsZero() {
			began = time.Now()
		} else {
			report(l.Redact(causes[0].Error()))
		}
		select {
		case <-interruptible.Done():
			return append(failures, causes...)
		case <-time.After(retryInterval):
		}
	}
}

// sideBySide starts no more jobs once one has used up its time, since the rest would each wait as long.
func sideBySide(ctx context.Context, jobs []job) []error {
	failures := make([]error, len(jobs))
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var group errgroup.Group
	group.SetLimit(parallelObjects)
	for i, j := range jobs {
		group.Go(func() error {
			if failures[i] = context.Cause(ctx); failures[i] == nil {
				failures[i] = wait.Within(ctx, wait.APILimit, j.do)
			}
			if errors.Is(failures[i], context.DeadlineExceeded) {
				giveUp(failures[i])
			}
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its place.
	return failures
}

func summary(failures []error) error {
	if more := len(failures) - namedFailures; more > 0 {
		failures = append(failures[:namedFailures], fmt.Errorf("and %d more objects failed", more))
	}
	return errors.Join(failures...)
}
