package kubework

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// ApplyAddons prunes nothing unless all objects were applied.
func ApplyAddons(ctx context.Context, t *run.Task, o *op.Addons) error {
	fields, err := applyAll(ctx, o.Apply, t.Kube.Apply)
	if err != nil {
		return err
	}
	for i, object := range o.Inventory {
		if digest, applied := fields[object.ObjectID]; applied {
			o.Inventory[i].Fields = digest
		}
	}
	for _, object := range o.Prune {
		err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
			return t.Kube.Delete(ctx, object.ObjectID)
		})
		if err != nil {
			return err
		}
	}
	return t.WriteInventory(ctx, o.Inventory)
}

// applyAll goes on past an object that is refused, but not past one that has used up its time.
func applyAll(
	ctx context.Context, objects []addon.Object, apply func(context.Context, addon.Object) (string, error),
) (map[state.ObjectID]string, error) {
	digests, failures := make([]string, len(objects)), make([]error, len(objects))
	var group sync.WaitGroup
	for i, object := range objects {
		// Keelson's own objects need no order among themselves.
		if i > 0 && (!object.Builtin() || !objects[i-1].Builtin()) {
			group.Wait()
			if errors.Is(failures[i-1], context.DeadlineExceeded) || ctx.Err() != nil {
				break
			}
		}
		group.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, wait.APILimit)
			defer cancel()
			var err error
			if digests[i], err = apply(ctx, object); err != nil {
				failures[i] = fmt.Errorf("add-on %s: %w", object.Addon, err)
			}
		})
	}
	group.Wait()
	if err := cmp.Or(errors.Join(failures...), ctx.Err()); err != nil {
		return nil, err
	}
	fields := make(map[state.ObjectID]string, len(objects))
	for i, object := range objects {
		fields[object.ObjectID] = digests[i]
	}
	return fields, nil
}
