package kube

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"

	"keelson.dev/keelson/internal/pki"
)

// secretsPerPage is small because the API server reads each whole, and each may hold a megabyte.
const secretsPerPage = 100

// Reencrypt has the API servers store under their current key all that these keys encrypt. That is the Secrets, and
// in an adopted cluster whatever else its old installer encrypted.
func (c *Client) Reencrypt(ctx context.Context, keys *pki.Keys, report func(string)) (err error) {
	resources := []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("secrets")}
	if len(keys.EncryptionRules()) > 1 {
		if resources, err = c.storedResources(ctx); err != nil {
			return err
		}
	}
	for _, stored := range resources {
		if !keys.Encrypts(stored.GroupResource()) {
			continue
		}
		report("encrypting all " + stored.GroupResource().String() + " with the new key")
		if err := c.rewrite(ctx, stored); err != nil {
			return err
		}
	}
	return nil
}

// rewrite writes every object of a resource back unchanged, upon which the API server
// stores afresh those that are under an older key, or under none.
func (c *Client) rewrite(ctx context.Context, stored schema.GroupVersionResource) error {
	objects, name := c.metadata.Resource(stored), stored.GroupResource().String()
	options := metav1.ListOptions{Limit: secretsPerPage}
	for {
		var page *metav1.PartialObjectMetadataList
		err := retry(ctx, "list the "+name, func(ctx context.Context) (err error) {
			page, err = objects.List(ctx, options)
			// The revision of the first page is gone. The refusal says how to go on at a newer one.
			if expired := apierrors.APIStatus(nil); apierrors.IsResourceExpired(err) && errors.As(err, &expired) {
				options.Continue = expired.Status().Continue
			}
			return err
		})
		if err != nil {
			return ignoreMissing(err)
		}
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(parallelism)
		for _, object := range page.Items {
			what := fmt.Sprintf("rewrite %s %s", name, path.Join(object.Namespace, object.Name))
			group.Go(func() error {
				return retry(groupCtx, what, func(ctx context.Context) error {
					_, err := objects.Namespace(object.Namespace).Patch(ctx, object.Name, types.MergePatchType,
						[]byte("{}"), metav1.PatchOptions{FieldManager: fieldManager})
					return ignoreMissing(err)
				})
			})
		}
		if err := group.Wait(); err != nil || page.Continue == "" {
			return err
		}
		options.Continue = page.Continue
	}
}

// storedResources lists what the API servers keep in their etcd, each resource in its most stable version.
func (c *Client) storedResources(ctx context.Context) (stored []schema.GroupVersionResource, err error) {
	err = retry(ctx, "list the API's resources", func(ctx context.Context) error {
		stored = nil
		versions, err := c.localVersions(ctx)
		if err != nil {
			return err
		}
		seen := map[schema.GroupResource]bool{}
		for _, served := range versions {
			listed, err := c.versionResources(ctx, served)
			if err != nil {
				return err
			}
			for _, item := range listed {
				found := served.WithResource(item.Name)
				writable := slices.Contains(item.Verbs, "list") && slices.Contains(item.Verbs, "patch")
				if writable && !strings.Contains(item.Name, "/") && !seen[found.GroupResource()] {
					seen[found.GroupResource()] = true
					stored = append(stored, found)
				}
			}
		}
		return nil
	})
	return stored, err
}

// localVersions leaves out aggregated APIs, which have storage of their own and may be down.
func (c *Client) localVersions(ctx context.Context) (versions []schema.GroupVersion, err error) {
	apiServices := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	list, err := c.dynamic.Resource(apiServices).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		service, _, _ := unstructured.NestedString(item.Object, "spec", "service", "name")
		served, group, _ := strings.Cut(item.GetName(), ".")
		// This group only shows the core group's events in another shape.
		if service == "" && group != "events.k8s.io" {
			versions = append(versions, schema.GroupVersion{Group: group, Version: served})
		}
	}
	slices.SortStableFunc(versions, func(a, b schema.GroupVersion) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
	return versions, nil
}
