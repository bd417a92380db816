package observe

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

const (
	// inventoryNote names the ConfigMap that lists the add-ons' objects, for a recovery of the state.
	inventoryNote   = "keelson-inventory"
	inventoryFormat = 1
)

type inventory struct {
	FormatVersion int            `json:"formatVersion"`
	Objects       []state.Object `json:"objects"`
}

// WriteInventory keeps the list of add-on objects in the cluster too, where a recovery finds it.
func (f *Fleet) WriteInventory(ctx context.Context, objects []state.Object) error {
	packed, err := encodeInventory(objects)
	if err != nil {
		return err
	}
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return f.Kube.PutNote(ctx, inventoryNote, packed)
	})
}

func (f *Fleet) readInventory(ctx context.Context) ([]state.Object, error) {
	packed, err := f.Kube.Note(ctx, inventoryNote)
	if err != nil || packed == nil {
		return nil, err
	}
	objects, err := decodeInventory(packed)
	if err != nil {
		return nil, fmt.Errorf("read ConfigMap kube-system/%s: %w", inventoryNote, err)
	}
	return objects, nil
}

// encodeInventory compresses, because a ConfigMap holds only 1 MiB.
func encodeInventory(objects []state.Object) ([]byte, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(packer).Encode(inventory{inventoryFormat, objects}), packer.Close())
	return packed.Bytes(), err
}

func decodeInventory(packed []byte) ([]state.Object, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	var data []byte
	if err == nil {
		// Only reading to the end checks gzip's checksum.
		data, err = io.ReadAll(unpacker)
	}
	var stored inventory
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if stored.FormatVersion > inventoryFormat {
		return nil, versioned.Newer("it", stored.FormatVersion, inventoryFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return stored.Objects, nil
}
