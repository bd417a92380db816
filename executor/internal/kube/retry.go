package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"keelson.dev/keelson/executor/internal/wait"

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
	gaveUp, err := wait.Retry{
		First: firstPause, Longest: longestPause,
		Transient: func(err error) bool { return ctx.Err() != nil || transient(err) },
		Answered:  func(err error) bool { return errors.As(err, new(retryable)) },
	}.Do(ctx, func() error { return attempt(ctx) })
	if err == nil {
		return nil
	}
	err = explain(err)
	if gaveUp && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%s: %w: %w", what, err, ctx.Err())
	}
	return fmt.Errorf("%s: %w", what, err)
}
