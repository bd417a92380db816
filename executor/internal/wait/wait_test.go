package wait

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/ssh"
)

func TestWaitFor(t *testing.T) {
	retryable := errors.New("not yet")
	still := errors.New("still not")
	crashed := errors.New("it crashed")
	// hangs stands for an answer that comes only when the time is up.
	hangs := errors.New("hangs")
	for name, c := range map[string]struct {
		// The last answer repeats.
		answers []error
		took    time.Duration
		cause   error
		text    string
	}{
		"true at once":                     {[]error{nil}, 0, nil, "<nil>"},
		"true at the third time of asking": {[]error{retryable, retryable, nil}, 14 * time.Second, nil, "<nil>"},
		"a final failure": {
			[]error{retryable, fmt.Errorf("etcd: %w", Final{crashed})}, 7 * time.Second, crashed, "etcd: it crashed",
		},
		"a machine that was reinstalled": {
			[]error{retryable, ssh.ErrHostKey}, 7 * time.Second, ssh.ErrHostKey, "host key not trusted",
		},
		"never true": {
			[]error{retryable, still}, time.Minute, still, "gave up after 1m0s: still not",
		},
		"the deadline hides no earlier word": {
			[]error{retryable, hangs}, time.Minute, retryable, "gave up after 1m0s: not yet",
		},
		"no answer at all": {
			[]error{hangs}, time.Minute, context.DeadlineExceeded, "gave up after 1m0s: context deadline exceeded",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, asked := time.Now(), 0
				err := Until(t.Context(), time.Minute, 7*time.Second, func(ctx context.Context) error {
					answer := c.answers[min(asked, len(c.answers)-1)]
					asked++
					if errors.Is(answer, hangs) {
						<-ctx.Done()
						return ctx.Err()
					}
					return answer
				})
				expect.Same(t, c.text, fmt.Sprint(err))
				expect.Same(t, true, errors.Is(err, c.cause))
				expect.Same(t, c.took, time.Since(start))
			})
		})
	}
}

func TestAWaitEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := Within(t.Context(), time.Second, func(ctx context.Context) error {
			return Until(ctx, time.Hour, time.Minute, func(context.Context) error { return errors.New("not yet") })
		})
		expect.Error(t, err, "not yet")
		expect.Same(t, time.Second, time.Since(start))
	})
}
