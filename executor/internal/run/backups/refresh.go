package backups

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/handover"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// ResetTrust deletes the ConfigMaps that give out CAs which have been replaced since the snapshot.
//
// A kubelet starts the restored pods the moment that it reaches an API server, and a pod reads its CA only once.
// Without the ConfigMap, the pod waits until the controller manager has published the present one.
func ResetTrust(ctx context.Context, t *run.Task) error {
	ctx, cancel := context.WithTimeout(ctx, wait.StartLimit)
	defer cancel()
	members, rings := t.EtcdEndpoints(), t.Layout.Keys.Rings
	if err := t.Etcd.DisarmFormerMembers(ctx, members); err != nil {
		return err
	}
	trustsPresent := func(value []byte) bool { return bytes.Contains(value, rings[pki.KubernetesCA].Bundle()) }
	// The API servers only ever add to this one, so it would give the old keys their rights back.
	trustsNoRetired := func(value []byte) bool {
		retired := slices.Concat(rings[pki.KubernetesCA].Retired, rings[pki.FrontProxyCA].Retired)
		return !slices.ContainsFunc(retired, func(key pki.Key) bool {
			return bytes.Contains(value, []byte(key.Public))
		})
	}
	for _, prefix := range etcdPrefixes(t.Layout.Spec) {
		configMaps := path.Join("/", prefix, "configmaps")
		if err := t.Etcd.DeleteUnless(ctx, members, configMaps, "kube-root-ca.crt", trustsPresent); err != nil {
			return err
		}
		err := t.Etcd.DeleteUnless(ctx, members, configMaps+"/kube-system", "extension-apiserver-authentication",
			trustsNoRetired)
		if err != nil {
			return err
		}
	}
	return nil
}

// etcdPrefixes lists where API servers may have stored their objects.
func etcdPrefixes(cluster *spec.Cluster) []string {
	prefixes := map[string]bool{"/registry": true}
	for _, entry := range cluster.Hosts {
		for _, prefix := range cluster.Component(entry, spec.ComponentAPIServer).ExtraArgs["etcd-prefix"] {
			prefixes[prefix] = true
		}
	}
	return slices.Sorted(maps.Keys(prefixes))
}

// podPatience outlasts the 50 s after which Kubernetes marks a silent Node as down, and the election before them.
const podPatience = 2 * time.Minute

// RefreshPods replaces the pods whose credentials a restore has made invalid.
func RefreshPods(ctx context.Context, t *run.Task) error {
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	refresh, rings := t.StateNow().Cluster.Refresh, t.Layout.Keys.Rings
	err := wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		return t.Kube.WaitRootCA(ctx, rings[pki.KubernetesCA].Bundle())
	})
	if err == nil && !t.Layout.PluginMove {
		// A snapshot from the time of a move between network plugins would keep the plugin off some Nodes.
		err = wait.Within(ctx, wait.APILimit, t.Kube.AgentGate().Lift)
	}
	if err != nil {
		return err
	}
	if err := handover.AfterRestore(ctx, t); err != nil {
		return err
	}
	left, err := t.Kube.RefreshPods(ctx, kube.Refresh{
		Since: refresh.Since, StaleCaches: refresh.StaleCaches, TokenKeys: rings[pki.ServiceAccount].Bundle(),
		Patience: podPatience, Progress: t.ReportChanges(),
	})
	t.Result.Left = left
	return err
}
