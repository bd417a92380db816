package loader

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"keelson.dev/keelson/internal/addon"
)

// checkCalico refuses a Calico that would guess its pool. It looks for the pod CIDR only in kubeadm's ConfigMap, and
// otherwise takes 192.168.0.0/16, which the hosts' own network often uses.
func checkCalico(podCIDR netip.Prefix, objects []addon.Object) error {
	hasPool := slices.ContainsFunc(objects, func(object addon.Object) bool { return object.Kind == "IPPool" })
	if hasPool || podCIDR.String() == "192.168.0.0/16" {
		return nil
	}
	for _, object := range objects {
		var daemon appsv1.DaemonSet
		// The API server refuses a manifest that does not decode.
		if object.Kind != "DaemonSet" || json.Unmarshal(object.Manifest, &daemon) != nil {
			continue
		}
		if slices.ContainsFunc(daemon.Spec.Template.Spec.Containers, guessesPool) {
			return fmt.Errorf("add-on %s: %s names no pool, so Calico would give pods addresses from 192.168.0.0/16; "+
				"add {name: CALICO_IPV4POOL_CIDR, value: %s} to the env of its container calico-node",
				object.Addon, object.ObjectID, podCIDR)
		}
	}
	return nil
}

func guessesPool(container corev1.Container) bool {
	return container.Name == "calico-node" && !slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool {
		switch variable.Name {
		case "CALICO_IPV4POOL_CIDR":
			return variable.Value != "" || variable.ValueFrom != nil
		case "NO_DEFAULT_POOLS", "USE_POD_CIDR":
			return variable.Value == "true"
		}
		return variable.Name == "CALICO_NETWORKING_BACKEND" && variable.Value == "none"
	})
}
