package kube

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/state"
)

// listedAnnotation holds the namespace in the ID of an object whose kind has
// none, as kustomize gives to custom kinds. When that namespace is edited, one
// object has an old and a new ID, and Delete must tell them apart.
const listedAnnotation = ownPrefix + "listed-in"

func markListed(manifest *unstructured.Unstructured, namespace string) error {
	if annotations, _, _ := unstructured.NestedFieldNoCopy(manifest.Object, "metadata", "annotations"); annotations == nil {
		manifest.SetAnnotations(map[string]string{})
	}
	return unstructured.SetNestedField(manifest.Object, namespace, "metadata", "annotations", listedAnnotation)
}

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
			return notYet(text)
		}
		return errors.New(text)
	}
	err = retry(ctx, what, func(ctx context.Context) error {
		kinds, err := c.versionKinds(ctx, manifest.GroupVersionKind().GroupVersion())
		if err != nil {
			return err
		}
		served, ok := kinds[manifest.GetKind()]
		if !ok {
			return absent(fmt.Sprintf("the cluster has no kind %s in %s; correct it, or add its CustomResourceDefinition",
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
		if err != nil {
			return conceal(object.ObjectID, err)
		}
		fields = ownedFields(result)
		return nil
	})
	return fields, err
}

// prepare leaves in a manifest only fields whose ownership shows an edit.
func prepare(object addon.Object) (*unstructured.Unstructured, error) {
	manifest := &unstructured.Unstructured{}
	if manifest.UnmarshalJSON(object.Manifest) != nil {
		return nil, errors.New("its manifest is no Kubernetes object")
	}
	// A manifest that was exported from a cluster has these, and the API would refuse it.
	for _, field := range []string{"resourceVersion", "uid", "managedFields", "creationTimestamp", "generation"} {
		unstructured.RemoveNestedField(manifest.Object, "metadata", field)
	}
	switch {
	case object.Group == "rbac.authorization.k8s.io" && manifest.Object["aggregationRule"] != nil:
		// A controller fills in these rules, and would take them back after every pass.
		delete(manifest.Object, "rules")
	case isSecret(object.ObjectID):
		return manifest, foldStringData(manifest)
	}
	return manifest, nil
}

func isSecret(id state.ObjectID) bool { return id.Group == "" && id.Kind == "Secret" }

// foldStringData moves stringData into data. The server would too, but then
// nobody owns the result: an edit would go unseen, and a dropped key would stay.
func foldStringData(secret *unstructured.Unstructured) error {
	data := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		values, ok := secret.Object[field].(map[string]any)
		if !ok && secret.Object[field] != nil {
			return fmt.Errorf("%s must map keys to text", field)
		}
		for key, value := range values {
			text, ok := value.(string)
			if !ok && value != nil {
				return fmt.Errorf("%s.%s must be text; quote it", field, key)
			}
			if field == "stringData" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			} else if _, err := base64.StdEncoding.DecodeString(text); err != nil {
				return fmt.Errorf("data.%s is not base64; encode it, or put it under stringData", key)
			}
			data[key] = text
		}
		delete(secret.Object, field)
	}
	if len(data) > 0 {
		secret.Object["data"] = data
	}
	return nil
}

// conceal cuts the API's refusal of a Secret short where it starts to quote a value.
func conceal(id state.ObjectID, err error) error {
	var refusal *apierrors.StatusError
	if !isSecret(id) || !errors.As(err, &refusal) {
		return err
	}
	status := refusal.ErrStatus
	for _, marker := range []string{", got ", "{", "map["} {
		status.Message, _, _ = strings.Cut(status.Message, marker)
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// ownedFields digests which fields Keelson has applied, and not their values:
// the server takes a field from its owner when anyone else changes it.
func ownedFields(object metav1.Object) string {
	digest := sha256.New()
	for _, entry := range object.GetManagedFields() {
		if entry.Manager != fieldManager || entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		digest.Write(canonical(entry.FieldsV1))
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// fieldSet is the form of metav1.FieldsV1.
type fieldSet map[string]fieldSet

// canonical evens out key order and escapes, which differ between the API's encodings.
func canonical(fields *metav1.FieldsV1) []byte {
	raw, _ := fields.MarshalJSON()
	var set fieldSet
	if json.Unmarshal(raw, &set) != nil {
		return raw
	}
	sorted, _ := json.Marshal(set)
	return sorted
}

// Fields returns Apply's digest for each of the objects that exists. It does not retry.
func (c *Client) Fields(ctx context.Context, ids []state.ObjectID) (map[state.ObjectID]string, error) {
	var mu sync.Mutex
	digests := make(map[state.ObjectID]string, len(ids))
	group, ctx := errgroup.WithContext(quiet(ctx))
	group.SetLimit(parallelism)
	catalogue := map[string]func() (map[string]resource, error){}
	for _, id := range ids {
		if catalogue[id.Group] == nil {
			catalogue[id.Group] = sync.OnceValues(func() (map[string]resource, error) { return c.groupKinds(ctx, id.Group) })
		}
		discovered := catalogue[id.Group]
		read := func(ctx context.Context) error {
			kinds, err := discovered()
			served, ok := kinds[id.Kind]
			if !ok {
				return err
			}
			live, err := c.metadata.Resource(served.GroupVersionResource).Namespace(served.namespace(id.Namespace)).
				Get(ctx, id.Name, metav1.GetOptions{})
			if err != nil {
				return ignoreMissing(err)
			}
			mu.Lock()
			defer mu.Unlock()
			digests[id] = ownedFields(live)
			return nil
		}
		group.Go(func() error { return once(ctx, "read "+id.String(), read) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return digests, nil
}

// Delete deletes an object and, in the background, those that it owns. It does not wait for finalizers.
// An object that has since been applied under another ID stays.
func (c *Client) Delete(ctx context.Context, id state.ObjectID) error {
	return retry(ctx, "delete "+id.String(), func(ctx context.Context) error {
		kinds, err := c.groupKinds(ctx, id.Group)
		served, ok := kinds[id.Kind]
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
		return ignoreMissing(objects.Delete(ctx, id.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	})
}

// WaitDeployment waits until a replica of the Deployment's current generation is available.
func (c *Client) WaitDeployment(ctx context.Context, namespace, name string) error {
	what := fmt.Sprintf("wait for Deployment %s/%s", namespace, name)
	return await(ctx, what, c.typed.AppsV1().Deployments(namespace), name, func(deployment *appsv1.Deployment) error {
		if deployment == nil {
			return notYet("it does not exist")
		}
		status := deployment.Status
		if status.ObservedGeneration < deployment.Generation {
			return notYet("the controller manager has not acted on it")
		}
		// The count of available replicas includes old ones.
		if old := status.Replicas - status.UpdatedReplicas; status.AvailableReplicas > old {
			return nil
		}
		text := fmt.Sprintf("of its %d replicas, %d are up to date and %d available", status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
		for _, condition := range status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure {
				text += " (" + condition.Message + ")"
			}
		}
		return notYet(fmt.Sprintf("%s; see `kubectl -n %s describe pods`", text, namespace))
	})
}
