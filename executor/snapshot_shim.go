package executor

import (
	"context"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/state"
)

// HostSnapshots lists the scheduled snapshots on the machines of the last observation, by name.
func (e *Executor) HostSnapshots(ctx context.Context) (found []snapshot.Info, err error) {
	for _, m := range e.members("marker") {
		listed, _ := m.ListSnapshots(ctx)
		found = append(found, listed...)
	}
	return found, nil
}

// CollectSnapshot copies one that HostSnapshots listed into the store.
func (e *Executor) CollectSnapshot(ctx context.Context, listed snapshot.Info, into *snapshot.Store, current *state.State, keys *pki.Keys) error {
	return e.ImportSnapshot(ctx, into, listed.Name, current, keys)
}
