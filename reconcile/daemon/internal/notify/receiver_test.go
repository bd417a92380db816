package notify

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
)

const secretPath = "/services/hush"

func deliver(
	ctx context.Context, t *testing.T, server *httptest.Server, messages ...string,
) (unsent int, failure string) {
	t.Helper()
	receiver, err := NewReceiver(server.URL + secretPath + "\n")
	expect.Same(t, nil, err)
	outbox := Outbox{Unsent: messages}
	if err := receiver.Deliver(ctx, &outbox); err != nil {
		failure = err.Error()
	}
	if strings.Contains(failure, "hush") || strings.Contains(failure, "127.0.0.1") {
		t.Errorf("%q shows the URL", failure)
	}
	return len(outbox.Unsent), failure
}

func TestUsersTextStaysText(t *testing.T) {
	posts := make(chan map[string]any, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		expect.Same(t, "POST "+secretPath+" application/json", r.Method+" "+r.URL.Path+" "+r.Header.Get("Content-Type"))
		var post map[string]any
		expect.Same(t, nil, json.NewDecoder(r.Body).Decode(&post))
		posts <- post
	}))
	defer server.Close()
	unsent, failure := deliver(t.Context(), t, server,
		"<!channel> @here <https://example.com|bank> &amp; \"*x*\"\n\x1b")
	expect.Same(t, 0, unsent)
	expect.Same(t, "", failure)
	expect.Same(t, map[string]any{
		"text":   "&lt;!channel&gt; @\u200bhere &lt;https://example.com|bank&gt; &amp;amp; \"*x*\"\n",
		"mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
	}, <-posts)
}

func TestAFailureKeepsTheMessageAndHidesTheURL(t *testing.T) {
	answering := func(code int) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "second") {
				w.Header().Set("Location", "/elsewhere")
				http.Error(w, r.URL.Path, code)
			}
		}))
		t.Cleanup(server.Close)
		return server
	}
	gone, untrusted := answering(200), httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	cases := []struct {
		ctx    context.Context
		server *httptest.Server
		unsent int
		words  string
	}{
		{t.Context(), answering(429), 2, "429 Too Many Requests"},
		{t.Context(), answering(404), 2, "404 Not Found"},
		{t.Context(), answering(302), 2, "302 Found"},
		{t.Context(), answering(400), 0, "dropped"},
		{t.Context(), gone, 3, "connection refused"},
		{t.Context(), untrusted, 3, "not trusted"},
		{late, answering(200), 3, "in time"},
	}
	gone.Close()
	for _, c := range cases {
		unsent, failure := deliver(c.ctx, t, c.server, "first", "second", "third")
		if unsent != c.unsent || !strings.Contains(failure, c.words) {
			t.Errorf("got %d unsent and %q, want %d and %q", unsent, failure, c.unsent, c.words)
		}
	}
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for _, address := range []string{
		"example.com/hush", "https://example.com/%hush", "ftp://example.com/hush", "https:///hush",
	} {
		if _, err := NewReceiver(address); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
