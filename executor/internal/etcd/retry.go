package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keelson.dev/keelson/executor/internal/wait"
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

// errSent is an attempt whose request etcd has accepted. The next one confirms it.
const errSent = retryable("etcd accepted the change, but has not shown it")

// retry repeats attempt while it returns a retryable, and reports the last of them when ctx ends.
func retry(ctx context.Context, what string, attempt func() error) error {
	gaveUp, err := wait.Retry{
		First: firstPause, Longest: longestPause,
		Transient: func(err error) bool { return errors.As(err, new(retryable)) },
	}.Do(ctx, attempt)
	switch {
	case err == nil:
		return nil
	case gaveUp:
		return fmt.Errorf("%s: %s: %w", what, err.Error(), ctx.Err())
	}
	return fmt.Errorf("%s: %w", what, err)
}
