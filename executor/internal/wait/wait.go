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
	retry := Retry{First: interval, Longest: interval, Transient: func(err error) bool {
		// Another key means another machine, as after a reinstall.
		return !errors.As(err, &Final{}) && !errors.Is(err, ssh.ErrHostKey)
	}}
	gaveUp, err := retry.Do(limited, func() error { return condition(limited) })
	if gaveUp {
		return fmt.Errorf("gave up after %s: %w", min(limit, time.Since(began).Round(time.Millisecond)), err)
	}
	return err
}

// Within runs a call that waits by itself, with a deadline.
func Within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}
