package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"keelson.dev/keelson/reconcile/internal/metrics"
	"keelson.dev/keelson/reconcile/internal/notify"
	"keelson.dev/keelson/reconcile/internal/page"
	"keelson.dev/keelson/state"
)

// shortestToken stands in for a limit on wrong tries, with which anyone could lock the readers out.
const shortestToken = 16

// ServiceOptions say how passes that nobody watches are woken, and whom they tell.
type ServiceOptions struct {
	// Listen is the HOST:PORT of the loop's HTTP endpoints. Without one, there are none.
	// A port alone is on loopback.
	Listen string
	// PageToken is asked of all who read the status or its page. Without one, both are only for this machine.
	PageToken string
	// WebhookSecret adds the webhook to them.
	WebhookSecret string
	// Notify is a URL that takes Slack's JSON. It is a secret.
	Notify string
	// Log may be nil.
	Log *slog.Logger
}

// Service is a Reconciler that runs unattended. Its methods must not overlap with each other, or with the Reconciler's.
type Service struct {
	reconciler *Reconciler
	options    ServiceOptions
	// notifier is nil without a URL, and metrics and board until the loop listens.
	notifier *notifier
	metrics  *metrics.Metrics
	board    *page.Board
	vitals   vitals
	status   statusCache
	// previous is the loop's last pass, whether or not the state took it.
	previous *state.Pass
	// ready is set once a pass has ended.
	ready atomic.Bool
	// calls holds a hint that the webhook was called.
	calls chan struct{}
}

// Service checks the options, and contacts nothing.
func (r *Reconciler) Service(options ServiceOptions) (*Service, error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	// Secrets that come from files often end in a newline.
	options.WebhookSecret, options.PageToken = strings.TrimSpace(options.WebhookSecret), strings.TrimSpace(options.PageToken)
	var err error
	if options.Listen, err = listenAddress(options.Listen); err != nil {
		return nil, err
	}
	if options.PageToken != "" && options.Listen == "" {
		return nil, errors.New("there is a token for the status page, but no address to serve it at; give --listen")
	}
	if options.PageToken != "" && len(options.PageToken) < shortestToken {
		return nil, fmt.Errorf("the status page's token could be guessed; give it at least %d characters, such as those of `openssl rand -hex 16`", shortestToken)
	}
	if options.WebhookSecret != "" && options.Listen == "" {
		return nil, errors.New("there is a webhook secret, but no address to take calls at; give --listen")
	}
	s := &Service{reconciler: r, options: options, calls: make(chan struct{}, 1)}
	if options.Notify != "" {
		receiver, err := notify.NewReceiver(options.Notify)
		if err != nil {
			return nil, err
		}
		s.notifier = &notifier{receiver: receiver, log: options.Log}
	}
	return s, nil
}

// Once is the Reconciler's Once, with notifications. It does not listen.
func (s *Service) Once(ctx context.Context) (state.Pass, error) {
	record, err := s.reconciler.locked(ctx, &pass{asked: requested{retry: true}, notifier: s.notifier})
	if err != nil && s.notifier != nil && !errors.As(err, new(*state.LockedError)) {
		s.notifier.tellUnbegun(ctx, err)
	}
	return record, err
}
