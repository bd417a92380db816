package daemon

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon/internal/metrics"
	"keelson.dev/keelson/reconcile/daemon/internal/page"
	"keelson.dev/keelson/state/statestore"
)

// listen serves the endpoints of a process with one cluster, until stop is called. ctx is the loop's.
func (s *Service) listen(ctx context.Context) (stop func(), err error) {
	if s.options.Listen == "" {
		return func() {}, nil
	}
	registry := metrics.NewRegistry()
	s.metrics, s.board = registry.Add("", lastSuccess(s.reconciler.Store())), openBoard(s.reconciler.Store())
	return endpoints{s.options, registry, s.ready.Load, s.calls, s.mount}.serve(ctx)
}

func (s *Service) mount(mux *http.ServeMux) {
	// The status says most of what the page does, so it is for the same readers.
	mux.Handle("GET /api/v1/status", page.Restrict(s.options.PageToken, http.HandlerFunc(s.serveStatus)))
	s.board.Mount(mux, s.options.PageToken)
}

const unreadableState = "the state cannot be read; `keelson status` says why"

func (s *Service) serveStatus(w http.ResponseWriter, _ *http.Request) {
	status, err := s.status.read(s.reconciler.Store())
	if err != nil {
		http.Error(w, unreadableState, http.StatusServiceUnavailable)
		return
	}
	serveJSON(w, status)
}

func serveJSON[Value any](w http.ResponseWriter, value Value) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// It fails only when the client has gone.
	_ = json.NewEncoder(w).Encode(value)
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
	if last, _ := store.LastPass(); last != nil && last.Succeeded() {
		return last.Finished
	}
	for pass := range store.History().Backward() {
		if pass.Succeeded() {
			return pass.Finished
		}
	}
	return time.Time{}
}
