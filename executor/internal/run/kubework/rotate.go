package kubework

import (
	"context"
	"time"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

// rollLimit is how long pods may take to be replaced, within their budgets.
const rollLimit = 30 * time.Minute

// Rotate waits until nothing in the cluster depends on this stage of the keys, and then stores the next.
func Rotate(ctx context.Context, t *run.Task) error {
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	keys := t.Layout.Keys
	if len(keys.Rotating()) == 0 {
		if err := wait.Within(ctx, wait.APILimit, t.Kube.ResetAggregatedTrust); err != nil {
			return err
		}
		return recordRotation(t, nil)
	}
	authority := keys.Rings[pki.KubernetesCA]
	if authority.Stage() == pki.Introducing {
		err := wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
			return t.Kube.WaitRootCA(ctx, authority.Bundle())
		})
		if err != nil {
			return err
		}
	}
	// A later attempt must not replace the pods that this one has replaced.
	var rotation *state.Rotation
	t.Journal.View(func(current *state.State) { rotation = current.Cluster.Rotation })
	if rotation == nil || rotation.Generation != keys.Generation {
		rotation = &state.Rotation{Generation: keys.Generation, Since: time.Now().UTC()}
		if err := recordRotation(t, rotation); err != nil {
			return err
		}
	}
	// A pod reads the CA when it starts, and may hold on to its first token.
	if authority.Stage() == pki.Introducing || keys.Rings[pki.ServiceAccount].Stage() == pki.Switching {
		err := wait.Within(ctx, rollLimit, func(ctx context.Context) error {
			return t.Kube.RollPods(ctx, rotation.Since, reportPods(t))
		})
		if err != nil {
			return err
		}
	}
	if keys.Rings[pki.Encryption].Stage() == pki.Switching {
		if err := t.Kube.Reencrypt(ctx, keys, t.Report); err != nil {
			return err
		}
	}
	return t.Journal.PutSecret(pki.SecretName(keys.ClusterID), keys.Advance().Encode())
}

func recordRotation(t *run.Task, rotation *state.Rotation) error {
	return t.Journal.Update("rotation", func(current *state.State) state.Change {
		cluster := current.Cluster
		cluster.Rotation = rotation
		return state.Change{Cluster: &cluster}
	})
}
