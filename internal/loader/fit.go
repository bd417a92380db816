package loader

import (
	"encoding/json"
	"errors"
	"fmt"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/deprecation"
	"keelson.dev/keelson/internal/loader/internal/cni"
	"keelson.dev/keelson/internal/redact"
	"keelson.dev/keelson/spec"
)

// checkFit refuses objects that are sound in themselves, and cannot work in this cluster.
// It is no part of making a bundle, so that a commit that was accepted can always be read again.
func checkFit(cluster *spec.Cluster, content addon.Content) error {
	var problems []error
	for _, object := range content.Objects {
		reason, removed := deprecation.Removed(apiVersionOf(object), object.Kind, cluster.Kubernetes.Version)
		if removed {
			problems = append(problems, fmt.Errorf("add-on %s: %s cannot be applied to Kubernetes %s: %s",
				object.Addon, object.ObjectID, cluster.Kubernetes.Version, reason))
		}
	}
	if err := cni.Check(cluster, content); err != nil {
		problems = append(problems, errors.New(redact.Values(err.Error(), content.Decrypted)))
	}
	return errors.Join(problems...)
}

func apiVersionOf(object addon.Object) string {
	var head struct{ APIVersion string }
	// The manifest has been parsed once already.
	_ = json.Unmarshal(object.Manifest, &head)
	return head.APIVersion
}
