package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon/internal/metrics"
	"keelson.dev/keelson/reconcile/daemon/internal/page"
	"keelson.dev/keelson/reconcile/daemon/internal/webhook"
	"keelson.dev/keelson/state/statestore"
)

// listenAddress gives a port that stands alone its host, which is loopback.
func listenAddress(given string) (string, error) {
	if _, err := strconv.ParseUint(given, 10, 16); err == nil {
		return "127.0.0.1:" + given, nil
	}
	if _, port, err := net.SplitHostPort(given); given != "" && (err != nil || port == "") {
		return "", fmt.Errorf("%q is not an address to listen on; write HOST:PORT, such as 127.0.0.1:9090 or :9090, "+
			"or a port alone", given)
	}
	return given, nil
}

// listen serves the endpoints until stop is called. ctx is the loop's.
func (s *Service) listen(ctx context.Context) (stop func(), err error) {
	if s.options.Listen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.options.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen an address of this machine that is free", err)
	}
	log := s.options.Log
	s.metrics, s.board = metrics.New(lastSuccess(s.reconciler.Store())), openBoard(s.reconciler.Store())
	server := &http.Server{
		Handler: s.routes(ctx), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: 32 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute,
		IdleTimeout: 2 * time.Minute,
		ConnState:   new(connectionLimit).track,
	}
	log.Info("listening", "address", listener.Addr().String())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the endpoints have stopped, and passes go on without them: " + err.Error())
		}
	})
	return func() {
		server.Close()
		serving.Wait()
	}, nil
}

// routes lists every endpoint. None may change the cluster or the state: most ask for no login.
func (s *Service) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// A pass that fails leaves the loop ready, or the webhook could not bring the commit that fixes it.
		switch {
		case ctx.Err() != nil:
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case !s.ready.Load():
			http.Error(w, "the first pass has not ended", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	mux.Handle("GET /metrics", s.metrics.Handler())
	// The status says most of what the page does, so it is for the same readers.
	mux.Handle("GET /api/v1/status", page.Restrict(s.options.PageToken, http.HandlerFunc(s.serveStatus)))
	s.board.Mount(mux, s.options.PageToken)
	if secret := s.options.WebhookSecret; secret != "" {
		mux.Handle("POST /webhook", s.metrics.CountWebhook(webhook.New(secret, func() { hint(s.calls) })))
	}
	return mux
}

func (s *Service) serveStatus(w http.ResponseWriter, _ *http.Request) {
	status, err := s.status.read(s.reconciler.Store())
	if err != nil {
		http.Error(w, "the state cannot be read; `keelson status` says why", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// It fails only when the client has gone.
	_ = json.NewEncoder(w).Encode(status)
}

// statusCache keeps callers from loading the state's back end, which may be a git server.
type statusCache struct {
	mu      sync.Mutex
	expires time.Time
	status  reconcile.Status
	err     error
}

// read gives a status that is at most a second old. It is shared, and must not be modified.
func (c *statusCache) read(store *statestore.Store) (reconcile.Status, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.expires) {
		return c.status, c.err
	}
	c.status, c.err = reconcile.ReadStatus(store)
	c.expires = time.Now().Add(time.Second)
	if last := c.status.LastPass; last != nil {
		*last = last.WithoutHookOutput()
	}
	return c.status, c.err
}

// lastSuccess carries the metric over a restart. Idle passes leave no history, so it may be too early.
func lastSuccess(store *statestore.Store) time.Time {
	if last, _ := store.LastPass(); last != nil && metrics.Succeeded(*last) {
		return last.Finished
	}
	history, _ := store.History()
	for _, pass := range slices.Backward(history) {
		if metrics.Succeeded(pass) {
			return pass.Finished
		}
	}
	return time.Time{}
}
