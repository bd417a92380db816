package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// retryable is a condition that does not hold so far.
type retryable string

func (n retryable) Error() string { return string(n) }

// transient reports whether another attempt may end differently.
func transient(err error) bool {
	var (
		pending   retryable
		link      *linkError
		untrusted *tls.CertificateVerificationError
		refusal   apierrors.APIStatus
	)
	switch {
	case errors.As(err, &pending):
		return true
	case errors.As(err, &link):
		return !errors.As(link.cause, &untrusted)
	case errors.As(err, &refusal):
		status := refusal.Status()
		// Server-side apply reports a manifest that does not fit its schema as an internal error.
		if strings.Contains(status.Message, "failed to create typed patch object") {
			return false
		}
		return status.Code >= http.StatusInternalServerError || status.Code == http.StatusTooManyRequests ||
			status.Code == http.StatusGone || apierrors.IsConflict(err)
	}
	return false
}

// explain gives a failure of the link its cause, in place of the request's URL.
func explain(err error) error {
	if link := (*linkError)(nil); errors.As(err, &link) {
		return fmt.Errorf("%s: %w", link.Error(), link.cause)
	}
	return err
}

func ignoreMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// quiet keeps client-go from logging what it also returns.
func quiet(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

// once makes a single attempt.
func once(ctx context.Context, what string, attempt func(context.Context) error) error {
	if err := attempt(quiet(ctx)); err != nil {
		return fmt.Errorf("%s: %w", what, explain(err))
	}
	return nil
}

// retry repeats attempt while it fails in a way that may pass.
func retry(ctx context.Context, what string, attempt func(context.Context) error) error {
	ctx = quiet(ctx)
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt(ctx)
		var pending retryable
		switch {
		case err == nil:
			return nil
		case ctx.Err() == nil && !transient(err):
			return fmt.Errorf("%s: %w", what, explain(err))
		case ctx.Err() == nil || last == nil || errors.As(err, &pending):
			// A request that the deadline cut short says less than the one before.
			last = err
		}
		select {
		case <-ctx.Done():
			if last = explain(last); errors.Is(last, ctx.Err()) {
				return fmt.Errorf("%s: %w", what, last)
			}
			return fmt.Errorf("%s: %w: %w", what, last, ctx.Err())
		case <-time.After(pause):
		}
	}
}
