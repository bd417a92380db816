package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon/internal/notify"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

const (
	// outboxName is among the secrets, which every back end keeps and which are no part of a plan.
	outboxName = "notifications.json"
	// notifyTimeout is all that a receiver can hold up the loop, or its end.
	notifyTimeout = 8 * time.Second
	// notifyBackOff is how long a receiver that has failed is left alone.
	notifyBackOff = 20 * time.Second
)

// notifier keeps the outbox in the state, so that a restart neither repeats a message nor loses one.
type notifier struct {
	// cluster is set where the file's name may not tell it from others.
	cluster  string
	receiver *notify.Receiver
	store    *statestore.Store
	log      *slog.Logger

	outbox notify.Outbox
	// stored is the outbox as the state has it, and nil until that has been read.
	stored  []byte
	retryAt time.Time
	// failure and unread are the last failures to post and to read that were logged.
	failure, unread string
}

// post sends what is new in a pass, and what could not be posted before. It must run under the lock.
func (n *notifier) post(ctx context.Context, session *reconcile.Session, report reconcile.Report) {
	summary := summaryOf(report)
	switch err := n.load(); {
	case errors.Is(err, notify.ErrDamaged):
		summary.Notices = append(summary.Notices, "Warning: "+err.Error()+", so some may be lost or repeated")
	case err != nil && err.Error() != n.unread:
		n.unread = err.Error()
		n.log.Warn("cannot read the notifications that wait: " + n.unread)
	}
	unsent := n.outbox.Unsent
	summary.Cluster = cmp.Or(n.cluster, summary.Cluster)
	n.outbox.Add(summary)
	if !n.save(session) && !report.News {
		// A damaged state takes no outbox, so its history must say what an earlier process has told.
		n.outbox.Unsent = unsent
	}
	if len(n.outbox.Unsent) == 0 || time.Now().Before(n.retryAt) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), notifyTimeout)
	defer cancel()
	err := n.receiver.Deliver(ctx, &n.outbox)
	n.save(session)
	if err == nil {
		n.failure = ""
		return
	}
	n.retryAt = time.Now().Add(notifyBackOff)
	if err.Error() != n.failure {
		n.failure = err.Error()
		n.log.Warn("cannot notify: " + n.failure)
	}
}

// postStartFailure sends why no pass could begin. Without the state there is no outbox, so every run posts it.
func (n *notifier) postStartFailure(ctx context.Context, cause error) {
	outbox := notify.NewOutbox()
	outbox.Add(notify.Report{Pass: state.Pass{Outcome: state.Failed, Error: cause.Error()}, Cluster: n.cluster})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), notifyTimeout)
	defer cancel()
	if err := n.receiver.Deliver(ctx, &outbox); err != nil {
		n.log.Warn("cannot notify: " + err.Error())
	}
}

// load reads the stored outbox, unless it has done so. One that is damaged is given up.
func (n *notifier) load() error {
	if n.stored != nil {
		return nil
	}
	data, err := n.store.Secret(outboxName)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = notify.NewOutbox().Encode(), nil
	}
	if err == nil {
		err = n.outbox.Load(data)
	}
	if err == nil || errors.Is(err, notify.ErrDamaged) {
		n.stored = append([]byte{}, data...)
	}
	return err
}

// save replaces no outbox that has yet to be read. It reports whether the state has this one. A state that cannot be
// written is the pass's to report.
func (n *notifier) save(session *reconcile.Session) bool {
	data := n.outbox.Encode()
	if n.stored == nil || !bytes.Equal(data, n.stored) && session.PutSecret(outboxName, data) != nil {
		return false
	}
	n.stored = data
	return true
}

func summaryOf(report reconcile.Report) notify.Report {
	summary := notify.Report{Pass: report.WithoutHookOutput(), Outage: report.InOutage()}
	if accepted := report.State.Accepted; accepted != nil {
		summary.Cluster = accepted.Spec.Name
	} else if report.Wanted != nil {
		summary.Cluster = report.Wanted.Name
	}
	if report.ForcePush != "" {
		summary.Notices = []string{"Warning: " + report.ForcePush}
	}
	return summary
}
