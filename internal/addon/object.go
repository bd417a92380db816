// Package addon is the Kubernetes objects of add-ons, Keelson's own among them: how they are parsed, identified and
// ordered. Its errors never quote a Secret's data.
package addon

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"keelson.dev/keelson/state"
)

// Object is one object of an add-on.
type Object struct {
	state.ObjectID
	Addon string `json:"addon"`
	// Digest is a hash of Manifest, so layout, comments and key order do not change it.
	Digest string `json:"digest"`
	// Keep lets the object stay in the cluster when it leaves the commit.
	Keep bool `json:"keep,omitempty"`
	// Unseen is set where the manifest has stand-ins for encrypted values. It must not be applied or compared.
	Unseen bool `json:"unseen,omitempty"`
	// Untemplated is set on those of a chart's crds directory. They are applied from here.
	Untemplated bool `json:"untemplated,omitempty"`
	// Manifest is compact JSON with sorted keys. It may hold a Secret's data.
	Manifest json.RawMessage `json:"manifest"`
}

// Confidential reports whether the manifest must not be shown: it is a Secret's, or depends on an encrypted value or
// on chance, as a generated password does. The loader gives just those a digest that is not the manifest's plain hash,
// so this holds for stored commits too.
func (o Object) Confidential() bool {
	digest := sha256.Sum256(o.Manifest)
	return o.Kind == "Secret" || o.Unseen || o.Digest != hex.EncodeToString(digest[:])
}

// Join puts lists, such as Keelson's and a commit's, into one in the order
// of applying. It refuses an object that stands in two of them.
func Join(lists ...[]Object) ([]Object, error) {
	var all []Sourced
	for _, object := range slices.Concat(lists...) {
		all = append(all, Sourced{Object: object})
	}
	return Arrange(all)
}

// Sourced is an object and the file that it came from.
type Sourced struct {
	Object
	File string
}

func (s Sourced) origin() string {
	if s.File == "" {
		return "add-on " + s.Addon
	}
	return fmt.Sprintf("add-on %s (%s)", s.Addon, s.File)
}

// Arrange puts first what other objects need, and keeps the rest as written.
func Arrange(all []Sourced) ([]Object, error) {
	seen := make(map[state.ObjectID]Sourced, len(all))
	var objects []Object
	for _, next := range all {
		if first, twice := seen[next.ObjectID]; twice {
			return nil, fmt.Errorf("%s is in %s and again in %s; keep one of them",
				next.ObjectID, first.origin(), next.origin())
		}
		seen[next.ObjectID] = next
		objects = append(objects, next.Object)
	}
	rank := func(object Object) int {
		switch {
		case IsDefinition(object.ObjectID):
			return 0
		case IsNamespace(object.ObjectID):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(rank(a), rank(b)) })
	return objects, nil
}

// identify gives an object one ID whether or not its manifest spells out the
// default namespace. With two, an edit of the spelling would apply the object
// under the new ID and then prune it under the old.
func identify(group, kind, namespace, name string) state.ObjectID {
	id := state.ObjectID{Group: group, Kind: kind, Namespace: namespace, Name: name}
	switch clusterWide, known := clusterKinds(group); {
	case slices.Contains(clusterWide, kind):
		id.Namespace = ""
	case known:
		id.Namespace = cmp.Or(namespace, "default")
	case namespace == "default":
		// Only the cluster knows this kind's scope, and an empty namespace is right for both.
		id.Namespace = ""
	}
	return id
}

// clusterKinds lists the kinds without a namespace in a group of Kubernetes'
// own. Adding a group changes IDs that states already hold.
func clusterKinds(group string) (kinds []string, known bool) {
	switch group {
	case "":
		return []string{"Namespace", "Node", "PersistentVolume"}, true
	case "apps", "autoscaling", "batch", "policy", "discovery.k8s.io", "coordination.k8s.io":
		return nil, true
	case "rbac.authorization.k8s.io":
		return []string{"ClusterRole", "ClusterRoleBinding"}, true
	case "networking.k8s.io":
		return []string{"IngressClass", "IPAddress", "ServiceCIDR"}, true
	case "storage.k8s.io":
		return []string{"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"}, true
	case "admissionregistration.k8s.io":
		return []string{
			"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
			"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
		}, true
	case "apiextensions.k8s.io":
		return []string{"CustomResourceDefinition"}, true
	case "apiregistration.k8s.io":
		return []string{"APIService"}, true
	case "node.k8s.io":
		return []string{"RuntimeClass"}, true
	case "scheduling.k8s.io":
		return []string{"PriorityClass"}, true
	}
	return nil, false
}
