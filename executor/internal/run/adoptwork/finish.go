package adoptwork

import (
	"context"
	"time"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/pki"
)

// DropSaved deletes the old installer's files.
func DropSaved(ctx context.Context, t *run.Task) error {
	return t.Remote.DropSaved(ctx, installerOf(t))
}

// EndAdoption stores the first stage of the new keys. Later plans carry their rotation on like any other.
func EndAdoption(t *run.Task) error {
	keys := t.Layout.Keys
	purposes := keys.ToReplace()
	if len(purposes) == 0 {
		return nil
	}
	next, err := keys.Rotate(keys.Request, purposes, time.Now())
	if err != nil {
		return err
	}
	return t.Journal.PutSecret(pki.SecretName(keys.ClusterID), next.Encode())
}
