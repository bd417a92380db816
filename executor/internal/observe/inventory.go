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
	inventoryFormat = 2
)

// Inventory is what add-ons have in the cluster.
type Inventory struct {
	FormatVersion  int                               `json:"formatVersion"`
	Objects        []state.Object                    `json:"objects"`
	Releases       map[state.ReleaseID]state.Release `json:"releases,omitempty"`
	ChartChecksums map[string]state.Checksums        `json:"chartChecksums,omitempty"`
}

// WriteInventory keeps the list of add-on objects in the cluster too, where a recovery finds it. Steps that
// run side by side take turns, and each writes the state as it is by then.
func (f *Fleet) WriteInventory(ctx context.Context, now func() *state.State) error {
	f.writingInventory.Lock()
	defer f.writingInventory.Unlock()
	current := now()
	packed, err := encodeInventory(Inventory{
		Objects: current.Objects, Releases: current.Cluster.Releases, ChartChecksums: current.Cluster.ChartChecksums,
	})
	if err != nil {
		return err
	}
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return f.Kube.PutNote(ctx, inventoryNote, packed)
	})
}

// DeleteInventory deletes the cluster's copy.
func (f *Fleet) DeleteInventory(ctx context.Context) error {
	return f.Kube.DeleteNamed(ctx, state.ObjectID{Kind: "ConfigMap", Namespace: "kube-system", Name: inventoryNote})
}

func (f *Fleet) readInventory(ctx context.Context) (Inventory, error) {
	packed, err := f.Kube.Note(ctx, inventoryNote)
	if err != nil || packed == nil {
		return Inventory{}, err
	}
	inventory, err := decodeInventory(packed)
	if err != nil {
		return Inventory{}, fmt.Errorf("read ConfigMap kube-system/%s: %w", inventoryNote, err)
	}
	return inventory, nil
}

// encodeInventory compresses, because a ConfigMap holds only 1 MiB.
func encodeInventory(inventory Inventory) ([]byte, error) {
	inventory.FormatVersion = inventoryFormat
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(packer).Encode(inventory), packer.Close())
	return packed.Bytes(), err
}

func decodeInventory(packed []byte) (Inventory, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	var data []byte
	if err == nil {
		// Only reading to the end checks gzip's checksum.
		data, err = io.ReadAll(unpacker)
	}
	var stored Inventory
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if stored.FormatVersion > inventoryFormat {
		return Inventory{}, versioned.Newer("it", stored.FormatVersion, inventoryFormat)
	}
	if err != nil {
		return Inventory{}, fmt.Errorf("it is damaged: %w", err)
	}
	return stored, nil
}
