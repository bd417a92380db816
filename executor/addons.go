package executor

import (
	"context"
	"errors"
	"fmt"

	"keelson.dev/keelson/state"
)

// applyAddons goes on past an object that is refused, and prunes nothing unless all were applied.
func (t *task) applyAddons(ctx context.Context) error {
	fields := map[state.ObjectID]string{}
	var failures []error
	for _, object := range t.Apply {
		err := within(ctx, apiLimit, func(ctx context.Context) (err error) {
			fields[object.ObjectID], err = t.kube.Apply(ctx, object)
			return err
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("add-on %s: %w", object.Addon, err))
		}
		if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	for i, object := range t.Inventory {
		if digest, applied := fields[object.ObjectID]; applied {
			t.Inventory[i].Fields = digest
		}
	}
	for _, object := range t.Prune {
		if err := within(ctx, apiLimit, func(ctx context.Context) error { return t.kube.Delete(ctx, object.ObjectID) }); err != nil {
			return err
		}
	}
	return t.writeInventory(ctx, t.Inventory)
}
