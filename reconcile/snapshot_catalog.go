package reconcile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

const (
	catalogName   = "snapshots.json"
	catalogFormat = 1
)

// catalog lists the snapshots that were saved by hand, by the MACHINE:DIRECTORY that has them.
// It is for a state in git, whose users each have a directory of their own.
type catalog struct {
	FormatVersion int                        `json:"formatVersion"`
	Directories   map[string][]snapshot.Info `json:"directories"`
}

func decodeCatalog(data []byte) (catalog, error) {
	if err := versioned.Check("secrets/"+catalogName, data, catalogFormat); err != nil {
		return catalog{}, err
	}
	var c catalog
	if err := json.Unmarshal(data, &c); err != nil || c.Directories == nil {
		return catalog{}, fmt.Errorf("secrets/%s is damaged; delete it, and each machine lists its snapshots again "+
			"at its next pass", catalogName)
	}
	return c, nil
}

func (r *Reconciler) readCatalog() (catalog, error) {
	data, err := r.store.Secret(catalogName)
	if errors.Is(err, fs.ErrNotExist) {
		return catalog{FormatVersion: catalogFormat, Directories: map[string][]snapshot.Info{}}, nil
	}
	if err != nil {
		return catalog{}, err
	}
	return decodeCatalog(data)
}

// catalogKey names this machine's directory.
func (r *Reconciler) catalogKey() (string, error) {
	dir, err := snapshotDir(r.store)
	// Without a name, the path alone still says where to look.
	machine, _ := os.Hostname()
	return machine + ":" + dir, err
}

// catalogSnapshots brings this machine's part of the catalog up to date, and writes only if that changes it.
func (p *pass) catalogSnapshots(ctx context.Context, store *snapshot.Store) error {
	key, keyErr := p.catalogKey()
	local, listErr := store.ListLocal(ctx)
	c, readErr := p.readCatalog()
	if err := errors.Join(keyErr, listErr, readErr); err != nil {
		return err
	}
	before, err := json.Marshal(c)
	if err != nil {
		return err
	}
	delete(c.Directories, key)
	for _, info := range local {
		if snapshot.Kind(info.Name) == "" {
			info.File = key + "/" + filepath.Base(info.File)
			info.Places = []string{snapshot.PlaceElsewhere}
			c.Directories[key] = append(c.Directories[key], info)
		}
	}
	after, err := json.Marshal(c)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	return p.writer.PutSecret(catalogName, after)
}

// addSavedElsewhere adds the snapshots that were saved by hand on other machines.
func (r *Reconciler) addSavedElsewhere(list *SnapshotList) error {
	key, keyErr := r.catalogKey()
	c, readErr := r.readCatalog()
	for _, other := range slices.Sorted(maps.Keys(c.Directories)) {
		if other != key {
			list.Infos = snapshot.Merge(list.Infos, c.Directories[other]...)
		}
	}
	history := r.store.History()
	for pass := range history.All() {
		for _, result := range pass.Steps {
			name, uncataloged := savedWithoutCatalog(result)
			if uncataloged && !slices.ContainsFunc(list.Infos, func(info snapshot.Info) bool {
				return info.Name == name
			}) {
				list.Infos = snapshot.Merge(list.Infos, snapshot.Info{
					Name: name, Description: snapshot.Description{Time: result.Started.UTC()},
					Places: []string{snapshot.PlaceElsewhere},
				})
			}
		}
	}
	if err := errors.Join(keyErr, readErr, history.Err()); err != nil {
		return fmt.Errorf("the snapshots on other machines are unknown: %w", err)
	}
	return nil
}

// savedWithoutCatalog reads a step of the first release, which left no other trace of a snapshot than this sentence.
func savedWithoutCatalog(result state.StepResult) (name string, saved bool) {
	name, requested := strings.CutSuffix(strings.TrimPrefix(result.Reason, "save "), ", as requested")
	return name, requested && result.Action == string(op.ActionSnapshot) && result.Status == state.StepDone &&
		len(result.Saved) == 0
}
