package statestore

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/internal/git"
)

// inboxPoll is how often a watch asks the server for new requests.
const inboxPoll = 5 * time.Second

func (b *branch) listInbox(ctx context.Context) ([]string, error) {
	inbox, err := b.fetchInbox(ctx)
	if err != nil {
		return nil, err
	}
	return namesIn(inbox, inboxDir), nil
}

// fetchInbox takes turns, so that a slow read cannot hide a request that a later one has listed.
func (b *branch) fetchInbox(ctx context.Context) (*git.Version, error) {
	b.inboxMu.Lock()
	defer b.inboxMu.Unlock()
	inbox, err := b.fetch(ctx, b.inbox)
	if err == nil {
		b.inbox = inbox
	}
	return inbox, err
}

func (b *branch) post(name string, data []byte) error {
	// This refuses a branch that is no state, or a newer one.
	if err := b.refresh(); err != nil {
		return err
	}
	return b.editInbox(edit{name, data})
}

func (b *branch) retract(name string) error {
	// A pass that could not record its work must leave the request to the next holder.
	if held := b.held.Load(); held != nil {
		if err := held.check(); err != nil {
			return err
		}
	}
	return b.editInbox(edit{name: name})
}

// editInbox goes on for as long as it only loses races.
func (b *branch) editInbox(change edit) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*readTimeout)
	defer cancel()
	var tried *git.Version
	var failure error
	for failures := 0; ; {
		inbox, err := b.fetchInbox(ctx)
		if err != nil {
			return errors.Join(failure, err)
		}
		// This also finds a push whose answer was lost.
		if data, _ := inbox.File(change.name); bytes.Equal(data, change.data) {
			return nil
		}
		if failure != nil {
			if inbox.Is(tried) {
				failures++
			}
			// A request that did arrive may have been acted on already, and must not be made twice.
			unsure := change.data != nil && !errors.Is(failure, git.ErrRefused)
			if unsure || failures == pushAttempts || !backOff(ctx, failures) {
				return fmt.Errorf("cannot write to the state's inbox: %w", failure)
			}
		}
		// The random text keeps two inboxes from ever sharing a commit.
		next, err := inbox.Instead("Requests for Keelson\n\n"+rand.Text()+"\n",
			map[string][]byte{change.name: change.data})
		if err != nil {
			return err
		}
		tried, failure = inbox, b.refs.Push(ctx, next)
		if failure == nil {
			return nil
		}
	}
}

func (b *branch) watchInbox(ctx context.Context) (<-chan struct{}, error) {
	hints := make(chan struct{}, 1)
	go func() {
		var seen []string
		for poll := time.Tick(inboxPoll); ; {
			select {
			case <-ctx.Done():
				return
			case <-poll:
			}
			// An outage is for the pass to report.
			names, err := b.listInbox(ctx)
			if err != nil {
				continue
			}
			if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(seen, name) }) {
				select {
				case hints <- struct{}{}:
				default:
				}
			}
			seen = names
		}
	}()
	return hints, nil
}
