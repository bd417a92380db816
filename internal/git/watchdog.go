package git

import (
	"context"
	"fmt"
	"time"
)

// watchdog ends a talk with a server once nothing has been written to it for its limit.
type watchdog struct {
	*time.Timer
	limit time.Duration
}

func newWatchdog(limit time.Duration, cancel context.CancelCauseFunc) watchdog {
	return watchdog{time.AfterFunc(limit, func() {
		cancel(fmt.Errorf("no answer within %s: %w", limit, context.DeadlineExceeded))
	}), limit}
}

func (w watchdog) Write(p []byte) (int, error) {
	w.Reset(w.limit)
	return len(p), nil
}
