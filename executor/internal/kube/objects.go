package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/state"
)

// Apply applies an object on the server, taking over fields that others have
// set, and returns the digest that Fields gives until someone edits or removes one of them.
func (c *Client) Apply(ctx context.Context, object addon.Object) (fields string, err error) {
	what := "apply " + object.String()
	manifest, err := prepare(object)
	if err != nil {
		return "", fmt.Errorf("%s: %w", what, err)
	}
	var patience time.Time
	// absent waits for what an earlier object may just have created, but not for a misspelling.
	absent := func(text string) error {
		if patience.IsZero() {
			patience = time.Now().Add(c.grace)
		}
		if time.Now().Before(patience) {
			return retryable(text)
		}
		return errors.New(text)
	}
	err = retry(ctx, what, func(ctx context.Context) error {
		served, ok, err := c.locate(ctx, manifest.GroupVersionKind())
		if err != nil {
			return err
		}
		if !ok {
			return absent(fmt.Sprintf(
				"the cluster has no kind %s in %s; correct it, or add its CustomResourceDefinition",
				manifest.GetKind(), manifest.GetAPIVersion()))
		}
		if !served.namespaced && object.Namespace != "" {
			if err := markListed(manifest, object.Namespace); err != nil {
				return err
			}
		}
		manifest.SetNamespace(served.namespace(manifest.GetNamespace()))
		result, err := c.dynamic.Resource(served.GroupVersionResource).Namespace(manifest.GetNamespace()).
			Apply(ctx, manifest.GetName(), manifest, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		if apierrors.IsNotFound(err) {
			return absent(err.Error() + "; add it to an add-on, or correct the name")
		}
		if apierrors.IsInvalid(err) && object.Group == "" && object.Kind == "Service" {
			if freed, trouble := c.freeLeakedAddress(ctx, manifest); freed || transient(trouble) {
				return retryable(err.Error())
			}
		}
		if err != nil {
			return redact(object.ObjectID, err)
		}
		fields = ownedFields(result)
		return nil
	})
	return fields, err
}

// Delete deletes an object and, in the background, those that it owns. It does not wait for finalizers.
// An object that has since been applied under another ID stays.
func (c *Client) Delete(ctx context.Context, id state.ObjectID) error {
	return retry(ctx, "delete "+id.String(), func(ctx context.Context) error {
		if permanent(id) {
			// Applying nothing takes off the fields that only Keelson has set.
			_, err := c.typed.CoreV1().Namespaces().Apply(ctx, applycorev1.Namespace(id.Name),
				metav1.ApplyOptions{FieldManager: fieldManager})
			return err
		}
		served, ok, err := locateID(id, func() (map[string]resource, error) { return c.groupKinds(ctx, id.Group) })
		if !ok {
			return err
		}
		objects := c.metadata.Resource(served.GroupVersionResource).Namespace(served.namespace(id.Namespace))
		if !served.namespaced {
			live, err := objects.Get(ctx, id.Name, metav1.GetOptions{})
			if err != nil || live.Annotations[listedAnnotation] != id.Namespace {
				return ignoreMissing(err)
			}
		}
		return ignoreMissing(objects.Delete(ctx, id.Name, metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		}))
	})
}

// permanent reports whether the API refuses ever to delete the object.
func permanent(id state.ObjectID) bool {
	return id.Group == "" && id.Kind == "Namespace" &&
		slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, id.Name)
}
