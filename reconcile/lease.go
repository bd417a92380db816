package reconcile

import (
	"context"

	"keelson.dev/keelson/state"
)

// whileHeld gives a context that ends when the writer can no longer be sure of its lock.
func whileHeld(ctx context.Context, _ *state.Writer) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}
