package statestore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"keelson.dev/keelson/state"
)

var requestID = regexp.MustCompile(`^\d{8}T\d{6}\.\d{9}Z-[a-z2-7]{8}$`)

func requestFile(id string) string { return path.Join(inboxDir, id+".json") }

// Submit puts a request in the inbox, and returns it with its ID and Time set.
func (s *Store) Submit(request state.Request) (state.Request, error) {
	if request.Kind == "" {
		return state.Request{}, errors.New("the request has no kind")
	}
	// A pause that was left at the old place would be believed, and stop nothing.
	if _, err := s.Read(); errors.Is(err, state.ErrMoved) {
		return state.Request{}, err
	}
	ids, err := s.requestIDs()
	if err != nil {
		return state.Request{}, err
	}
	request.Time = time.Now().UTC()
	position := request.Time
	if len(ids) > 0 {
		// A resume must follow its pause even when the clock was set back between them.
		newest, err := time.Parse(state.RequestTime, ids[len(ids)-1][:len(state.RequestTime)])
		if err == nil && !position.After(newest) {
			position = newest.Add(time.Nanosecond)
		}
	}
	request.ID = position.Format(state.RequestTime) + "-" + strings.ToLower(rand.Text()[:8])
	data, err := json.Marshal(struct {
		header
		state.Request
	}{header{state.FormatVersion}, request})
	if err != nil {
		return state.Request{}, fmt.Errorf("encode the request: %w", err)
	}
	if err := s.backend.post(requestFile(request.ID), append(data, '\n')); err != nil {
		return state.Request{}, err
	}
	return request, nil
}

// Requests returns what waits in the inbox, oldest first. When some requests
// cannot be read, it returns the others together with an error.
func (s *Store) Requests() ([]state.Request, error) {
	ids, err := s.requestIDs()
	if err != nil {
		return nil, err
	}
	var requests []state.Request
	var failures []error
	for _, id := range ids {
		request, err := readRecord[state.Request](s.backend, requestFile(id))
		failures = append(failures, err)
		if request != nil {
			request.ID = id
			requests = append(requests, *request)
		}
	}
	return requests, errors.Join(failures...)
}

func (s *Store) requestIDs() ([]string, error) {
	names, err := s.backend.list(inboxDir)
	var ids []string
	for _, name := range names {
		if id, ok := strings.CutSuffix(name, ".json"); ok && requestID.MatchString(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Withdraw takes a request out of the inbox, if it is still there.
func (s *Store) Withdraw(id string) error {
	if !requestID.MatchString(id) {
		return fmt.Errorf("%q is not the ID of a request", id)
	}
	return s.backend.retract(requestFile(id))
}

// WatchInbox sends a hint whenever a request may have arrived, until ctx ends.
// Hints are coalesced, and the channel is never closed.
func (s *Store) WatchInbox(ctx context.Context) (<-chan struct{}, error) {
	return s.backend.watchInbox(ctx)
}

// ClearInbox withdraws every request, also those that cannot be read.
func (s *Store) ClearInbox() error {
	ids, err := s.requestIDs()
	for _, id := range ids {
		err = errors.Join(err, s.Withdraw(id))
	}
	return err
}
