package wait

import (
	"context"
	"math"
	"time"

	kwait "k8s.io/apimachinery/pkg/util/wait"
)

// Retry says which failures are worth another attempt, and how soon.
type Retry struct {
	// The pause between attempts doubles from First to Longest.
	First, Longest time.Duration
	Transient      func(error) bool
	// Answered, if set, knows a failure that the deadline did not cause, even if it came after it.
	Answered func(error) bool
}

// Do repeats attempt while it fails transiently. If ctx ends first, it gives up with the last failure that says
// something: an attempt that the deadline cut short says less than the one before.
func (r Retry) Do(ctx context.Context, attempt func() error) (gaveUp bool, last error) {
	pauses := kwait.Backoff{Duration: r.First, Factor: 2, Cap: r.Longest, Steps: math.MaxInt32}
	_ = pauses.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		err := attempt()
		gaveUp = err != nil && r.Transient(err)
		if !gaveUp || last == nil || !Expired(ctx) || r.Answered != nil && r.Answered(err) {
			last = err
		}
		return !gaveUp, nil
	})
	return gaveUp, last
}

// Expired also looks at the clock, as a connection can fail by the deadline before the context says so.
func Expired(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || set && !time.Now().Before(deadline)
}
