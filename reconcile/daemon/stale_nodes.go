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

func (g *staleNodeWatch) follow(ctx context.Context, watch func(context.Context, func(string)), current *state.State) {
	var names []string
	for _, cleanup := range current.Cluster.Cleanups {
		names = append(names, cleanup.Host.Name)
	}
	g.mu.Lock()
	g.names = names
	g.mu.Unlock()
	switch {
	case len(names) == 0 || current.Cluster.Phase != state.Running:
		g.end()
	case g.cancel == nil:
		ctx, g.cancel = context.WithCancel(ctx)
		go watch(ctx, g.registered)
	}
}

func (g *staleNodeWatch) registered(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.names, name) {
		hint(g.hints)
	}
}

func (g *staleNodeWatch) end() {
	if g.cancel != nil {
		g.cancel()
		g.cancel = nil
	}
}
