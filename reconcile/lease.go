package reconcile

import (
	"context"

	"keelson.dev/keelson/state"
)

// whileHeld gives a context that ends when the writer can no longer be sure of its lock.
// A loop takes a lease that it has lost again here; until it can, its passes fail and say why.
func whileHeld(ctx context.Context, writer *state.Writer) (context.Context, context.CancelFunc) {
	return writer.WhileHeld(ctx)
}
