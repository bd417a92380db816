package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"keelson.dev/keelson/state"
)

// resource is where the API serves a kind.
type resource struct {
	schema.GroupVersionResource
	namespaced bool
}

// namespace is where an object goes whose manifest gives this one.
func (r resource) namespace(given string) string {
	if !r.namespaced {
		return ""
	}
	return cmp.Or(given, metav1.NamespaceDefault)
}

// standard knows where every release of Kubernetes serves its most common kinds, which saves asking.
func standard(kind schema.GroupKind) (served resource, known bool) {
	switch kind.String() {
	case "ConfigMap", "Secret", "Service", "ServiceAccount", "DaemonSet.apps", "Deployment.apps", "StatefulSet.apps",
		"PersistentVolumeClaim", "Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io":
		served.namespaced = true
	case "Namespace", "PersistentVolume", "CustomResourceDefinition.apiextensions.k8s.io",
		"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
	default:
		return served, false
	}
	served.GroupVersionResource = schema.GroupVersionResource{
		Group: kind.Group, Version: "v1", Resource: strings.ToLower(kind.Kind) + "s",
	}
	return served, true
}

// locate finds a kind in the version that a manifest gives.
func (c *Client) locate(ctx context.Context, kind schema.GroupVersionKind) (served resource, found bool, err error) {
	served, found = standard(kind.GroupKind())
	if found && served.Version == kind.Version {
		return served, true, nil
	}
	kinds, err := c.versionKinds(ctx, kind.GroupVersion())
	served, found = kinds[kind.Kind]
	return served, found, err
}

// locateAny finds an object's kind in any version.
func (c *Client) locateAny(ctx context.Context, id state.ObjectID) (served resource, found bool, err error) {
	return locateID(id, func() (map[string]resource, error) { return c.groupKinds(ctx, id.Group) })
}

// locateID is locateAny for a caller that keeps a group's kinds. It calls groupKinds only if it must.
func locateID(
	id state.ObjectID, groupKinds func() (map[string]resource, error),
) (served resource, found bool, err error) {
	served, found = standard(schema.GroupKind{Group: id.Group, Kind: id.Kind})
	if found {
		return served, true, nil
	}
	kinds, err := groupKinds()
	served, found = kinds[id.Kind]
	return served, found, err
}

// Discovery is asked afresh, since add-ons change what is served, and for one
// group at a time, so that a broken aggregated API holds up only its own objects.

// versionKinds lists the kinds of one version of a group; there are none if it is not served.
func (c *Client) versionKinds(ctx context.Context, version schema.GroupVersion) (map[string]resource, error) {
	listed, err := c.versionResources(ctx, version)
	if err != nil {
		return nil, err
	}
	kinds := map[string]resource{}
	for _, served := range listed {
		if isSubresource := strings.Contains(served.Name, "/"); !isSubresource {
			kinds[served.Kind] = resource{version.WithResource(served.Name), served.Namespaced}
		}
	}
	return kinds, nil
}

func (c *Client) versionResources(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	location := path.Join("/apis", version.Group, version.Version)
	if version.Group == "" {
		location = path.Join("/api", version.Version)
	}
	var listed metav1.APIResourceList
	err := discover(ctx, c, location, &listed)
	return listed.APIResources, err
}

// groupKinds lists the kinds of a group, each in its most preferred version.
func (c *Client) groupKinds(ctx context.Context, group string) (map[string]resource, error) {
	if group == "" {
		return c.versionKinds(ctx, schema.GroupVersion{Version: "v1"})
	}
	var served metav1.APIGroup
	if err := discover(ctx, c, path.Join("/apis", group), &served); err != nil {
		return nil, err
	}
	kinds := map[string]resource{}
	for _, version := range slices.Backward(served.Versions) {
		found, err := c.versionKinds(ctx, schema.GroupVersion{Group: group, Version: version.Version})
		if err != nil {
			return nil, err
		}
		maps.Copy(kinds, found)
	}
	return kinds, nil
}

// discover leaves into empty where nothing is served.
func discover[T metav1.APIGroup | metav1.APIResourceList](
	ctx context.Context, c *Client, location string, into *T,
) error {
	result := c.typed.Discovery().RESTClient().Get().AbsPath(location).SetHeader("Accept", "application/json").Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return ignoreMissing(result.Error())
	}
	return json.Unmarshal(body, into)
}
