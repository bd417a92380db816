package executor

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"keelson.dev/keelson/state"
)

// inventoryNote names the ConfigMap that lists the add-ons' objects, for a recovery of the state.
const inventoryNote = "keelson-inventory"

type inventory struct {
	FormatVersion int            `json:"formatVersion"`
	Objects       []state.Object `json:"objects"`
}

const inventoryFormat = 1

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
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(inventory{inventoryFormat, t.Inventory}), packer.Close()); err != nil {
		return err
	}
	return within(ctx, apiLimit, func(ctx context.Context) error { return t.kube.PutNote(ctx, inventoryNote, packed.Bytes()) })
}

func (e *Executor) readInventory(ctx context.Context) ([]state.Object, error) {
	packed, err := e.kube.Note(ctx, inventoryNote)
	if err != nil || packed == nil {
		return nil, err
	}
	var stored inventory
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(unpacked).Decode(&stored)
	}
	if stored.FormatVersion > inventoryFormat {
		err = errors.New("a newer Keelson wrote it; use that release")
	}
	if err != nil {
		return nil, fmt.Errorf("read ConfigMap kube-system/%s: %w", inventoryNote, err)
	}
	return stored.Objects, nil
}
