// Package daemon runs passes unattended: the loop, its HTTP endpoints, the status page, metrics and notifications.
// It changes the cluster only through a pass.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon/internal/metrics"
	"keelson.dev/keelson/reconcile/daemon/internal/notify"
	"keelson.dev/keelson/reconcile/daemon/internal/page"
	"keelson.dev/keelson/state"
)

// shortestToken stands in for a limit on wrong tries, with which anyone could lock the readers out.
const shortestToken = 16

// Options say how passes that nobody watches are woken, and whom they tell.
type Options struct {
	// Listen is the HOST:PORT of the loop's HTTP endpoints. Without one, there are none.
	// A port alone is on loopback.
	Listen string
	// PageToken is asked of all who read the status or its page. Without one, both are only for this machine.
	PageToken string
	// WebhookSecret adds the webhook to them.
	WebhookSecret string
	// Notify is a URL that takes Slack's JSON. It is a secret.
	Notify string
	// Interval is the longest time between two passes of the loop; the default is 30 s.
	Interval time.Duration
	// Ended, if set, is called when a pass of the loop has ended, unless it was like the one before.
	Ended func(state.Pass)
	// Log may be nil.
	Log *slog.Logger

	receiver *notify.Receiver
}

// Service is a Reconciler that runs unattended. Its methods must not overlap with each other, or with the Reconciler's.
type Service struct {
	reconciler *reconcile.Reconciler
	options    Options
	// notifier is nil without a URL, and metrics and board until the loop listens.
	notifier      *notifier
	metrics       *metrics.Metrics
	board         *page.Board
	expiryMetrics expiryMetrics
	status        statusCache
	// previous is the loop's last pass, whether or not the state took it.
	previous *state.Pass
	// ready is set once a pass has ended.
	ready atomic.Bool
	// calls holds a hint that the webhook was called.
	calls chan struct{}
	// passEnded, if set, is called after each pass of the loop, with the one before or nil.
	passEnded func(pass state.Pass, before *state.Pass)
}

// checked fills in the defaults.
func (o Options) checked() (_ Options, err error) {
	o.Interval = cmp.Or(o.Interval, 30*time.Second)
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	// Secrets that come from files often end in a newline.
	o.WebhookSecret = strings.TrimSpace(o.WebhookSecret)
	o.PageToken = strings.TrimSpace(o.PageToken)
	if o.Listen, err = listenAddress(o.Listen); err != nil {
		return o, err
	}
	if o.PageToken != "" && o.Listen == "" {
		return o, errors.New("there is a token for the status page, but no address to serve it at; give --listen")
	}
	if o.PageToken != "" && len(o.PageToken) < shortestToken {
		return o, fmt.Errorf("the status page's token could be guessed; give it at least %d characters, "+
			"such as those of `openssl rand -hex 16`", shortestToken)
	}
	if o.WebhookSecret != "" && o.Listen == "" {
		return o, errors.New("there is a webhook secret, but no address to take calls at; give --listen")
	}
	if o.Notify != "" {
		o.receiver, err = notify.NewReceiver(o.Notify)
	}
	return o, err
}

// New checks the options, and contacts nothing.
func New(r *reconcile.Reconciler, options Options) (*Service, error) {
	options, err := options.checked()
	if err != nil {
		return nil, err
	}
	return newService(r, options, ""), nil
}

// newService takes the name of a cluster that is one of a Group.
func newService(r *reconcile.Reconciler, options Options, name string) *Service {
	s := &Service{reconciler: r, options: options, calls: make(chan struct{}, 1)}
	if options.receiver != nil {
		s.notifier = &notifier{
			cluster: name, receiver: options.receiver, store: r.Store(), log: options.Log, outbox: notify.NewOutbox(),
		}
	}
	return s
}

// Once runs one pass, with notifications. It does not listen. The error is only for a pass that could not begin.
func (s *Service) Once(ctx context.Context) (state.Pass, error) {
	session, err := s.reconciler.Open(false)
	if err != nil {
		if s.notifier != nil && !errors.As(err, new(*state.LockedError)) {
			s.notifier.postStartFailure(ctx, err)
		}
		return state.Pass{}, err
	}
	defer session.Close()
	report := session.Pass(ctx, reconcile.Hints{}, nil)
	if s.notifier != nil {
		s.notifier.post(ctx, session, report)
	}
	return report.Pass, nil
}
