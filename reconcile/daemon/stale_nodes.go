package daemon

import (
	"context"
	"slices"
	"sync"

	"keelson.dev/keelson/state"
)

// staleNodeWatch wakes the loop when a Node registers under the name of a host with a pending cleanup.
type staleNodeWatch struct {
	hints  chan struct{}
	cancel context.CancelFunc

	mu    sync.Mutex
	names []string
}

func (w *staleNodeWatch) follow(ctx context.Context, watch func(context.Context, func(string)), current *state.State) {
	var names []string
	for _, cleanup := range current.Cluster.Cleanups {
		names = append(names, cleanup.Host.Name)
	}
	w.mu.Lock()
	w.names = names
	w.mu.Unlock()
	switch {
	case len(names) == 0 || current.Cluster.Phase != state.Running:
		w.end()
	case w.cancel == nil:
		ctx, w.cancel = context.WithCancel(ctx)
		go watch(ctx, w.registered)
	}
}

func (w *staleNodeWatch) registered(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.names, name) {
		hint(w.hints)
	}
}

func (w *staleNodeWatch) end() {
	if w.cancel != nil {
		w.cancel()
		w.cancel = nil
	}
}
