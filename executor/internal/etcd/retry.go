package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The pause between attempts doubles from the first to the longest. Even that is short, because
// the waits are: an election, or the five seconds for which etcd refuses changes after a peer has connected.
const (
	firstPause   = 10 * time.Millisecond
	longestPause = 100 * time.Millisecond
)

// retryable is an outcome that another attempt may change.
type retryable string

func (n retryable) Error() string { return string(n) }

// errSent is an attempt whose request etcd has accepted. The next, which confirms it, follows at once.
const errSent = retryable("etcd accepted the change, but has not shown it")

// retry repeats attempt while it returns notYet, and reports the last of them when ctx ends.
func retry(ctx context.Context, what string, attempt func() error) error {
	var last retryable
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt()
		var reason retryable
		switch {
		case err == nil:
			return nil
		case !errors.As(err, &reason):
			return fmt.Errorf("%s: %w", what, err)
		case last == "" || !expired(ctx):
			// An attempt that the deadline cut short says less than the one before.
			last = reason
		}
		if reason == errSent {
			pause = firstPause
			continue
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s: %s: %w", what, string(last), ctx.Err())
		case <-time.After(pause):
		}
	}
}
