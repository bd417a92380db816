package executor

import (
	"context"
	"time"

	"keelson.dev/keelson/internal/pki"
)

// rollLimit is how long pods may take to be replaced, within their budgets.
const rollLimit = 30 * time.Minute

// rotate waits until nothing in the cluster depends on this stage of the keys, and then stores the next.
func (t *task) rotate(ctx context.Context) error {
	ctx, cancel := t.untilStopped(ctx)
	defer cancel()
	keys := t.Layout.Keys
	authority := keys.Rings[pki.KubernetesCA]
	if authority.Stage() == pki.Introducing {
		if err := within(ctx, startLimit, func(ctx context.Context) error { return t.kube.WaitRootCA(ctx, authority.Bundle()) }); err != nil {
			return err
		}
	}
	// A pod reads the CA when it starts, and may hold on to its first token.
	if authority.Stage() == pki.Introducing || keys.Rings[pki.ServiceAccount].Stage() == pki.Switching {
		if err := within(ctx, rollLimit, func(ctx context.Context) error { return t.kube.RollPods(ctx, time.Now(), t.report) }); err != nil {
			return err
		}
	}
	if keys.Rings[pki.Encryption].Stage() == pki.Switching {
		t.report("encrypting every Secret with the new key")
		if err := t.kube.RewriteSecrets(ctx); err != nil {
			return err
		}
	}
	return t.Journal.PutSecret(pki.SecretName(keys.ClusterID), keys.Advance().Encode())
}
