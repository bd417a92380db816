package statestore

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func (s *site) submit(kind state.RequestKind) state.Request {
	s.t.Helper()
	request, err := s.Submit(state.Request{Kind: kind})
	expect.OK(s.t, err)
	return request
}

func (s *site) wantRequests(want ...state.RequestKind) {
	s.t.Helper()
	requests, _ := s.Requests()
	var got []state.RequestKind
	for _, request := range requests {
		got = append(got, request.Kind)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Errorf("the inbox has %v, want %v", got, want)
	}
}

func TestInboxNeedsNoLock(t *testing.T) {
	s := newSite(t)
	s.writer()
	pause := s.submit(state.RequestPause)
	s.submit(state.RequestResume)
	s.wantRequests(state.RequestPause, state.RequestResume)
	expect.OK(t, s.Withdraw(pause.ID))
	expect.OK(t, s.Withdraw(pause.ID))
	s.wantRequests(state.RequestResume)

	wantError(t, s.Withdraw("../state"), nil, "not the ID")
	_, err := s.Submit(state.Request{})
	wantError(t, err, nil, "no kind")
	_, err = s.Read()
	wantError(t, err, state.ErrNoState)
}

func TestRequestsKeepOrderWhenTheClockGoesBack(t *testing.T) {
	s := newSite(t)
	s.setFile(requestFile(time.Now().UTC().Add(time.Hour).Format(state.RequestTime)+"-zzzzzzzz"), `{"kind": "pause"}`)
	s.submit(state.RequestResume)
	s.submit(state.RequestRetry)
	s.wantRequests(state.RequestPause, state.RequestResume, state.RequestRetry)
}

func TestNoRequestIsLostInACrowd(t *testing.T) {
	s := newSite(t)
	var group errgroup.Group
	for range 50 {
		group.Go(func() error {
			_, err := s.Submit(state.Request{Kind: state.RequestRetry})
			return err
		})
	}
	expect.OK(t, group.Wait())
	if requests, err := s.Requests(); len(requests) != 50 || err != nil {
		t.Errorf("got %d requests, %v", len(requests), err)
	}
}

func TestBadRequestHidesNoOther(t *testing.T) {
	s := newSite(t)
	bad := s.submit(state.RequestPause)
	s.setFile(requestFile(bad.ID), "{")
	s.setFile("inbox/notes.txt", "not a request")
	s.submit(state.RequestRetry)
	s.wantRequests(state.RequestRetry)
	_, err := s.Requests()
	wantError(t, err, nil, bad.ID, "delete it")
}

func TestWatchInbox(t *testing.T) {
	for name, disturb := range map[string]func(dir string) error{
		"undisturbed": func(string) error { return nil },
		"deleted":     os.RemoveAll,
		"moved away":  func(dir string) error { return os.Rename(dir, dir+".old") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			hints, err := s.WatchInbox(t.Context())
			expect.OK(t, err)
			expect.OK(t, disturb(s.dir))
			for range 2 {
				s.submit(state.RequestRetry)
				select {
				case <-hints:
				case <-time.After(patience):
					t.Fatal("no hint came")
				}
			}
		})
	}
}
