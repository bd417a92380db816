// Package wait waits for conditions, each with a deadline.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keelson.dev/keelson/internal/ssh"
)

// PollInterval is short because most waits are: a service takes a second or two to start.
const PollInterval = 100 * time.Millisecond

// Final is a failure that ends a wait at once.
type Final struct{ Err error }

func (f Final) Error() string { return f.Err.Error() }
func (f Final) Unwrap() error { return f.Err }

// Until asks until the condition holds, and reports the last answer when the time is up.
func Until(ctx context.Context, limit, interval time.Duration, condition func(context.Context) error) error {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var last error
	for {
		err := condition(limited)
		// Another key means another machine, as after a reinstall.
		if err == nil || errors.As(err, &Final{}) || errors.Is(err, ssh.ErrHostKey) {
			return err
		}
		if last == nil || limited.Err() == nil {
			last = err
		}
		select {
		case <-limited.Done():
			return fmt.Errorf("gave up after %s: %w", min(limit, time.Since(began).Round(time.Millisecond)), last)
		case <-ticker.C:
		}
	}
}

// Within runs a call that waits by itself, with a deadline.
func Within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}
