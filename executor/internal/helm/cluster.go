package helm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	helmkube "helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/state"
)

// Objects does to the cluster what Helm asks for.
type Objects interface {
	// Converge applies a revision's objects, and prunes what only earlier ones had, such as former.
	Converge(ctx context.Context, objects, former []addon.Object) error
	// AwaitReady is called after that, if the release waits.
	AwaitReady(ctx context.Context, objects []addon.Object) error
	// Remove prunes the release's objects, for an uninstall.
	Remove(ctx context.Context) error
	// CreateHook, AwaitHook and DeleteHook are for one hook's objects.
	CreateHook(ctx context.Context, objects []addon.Object) error
	AwaitHook(ctx context.Context, objects []addon.Object) error
	DeleteHook(ctx context.Context, objects []addon.Object) error
	// Redact takes secrets out of an error, which Helm would put into the release's history.
	Redact(text string) string
}

// cluster is Helm's client with its writes and waits replaced.
type cluster struct {
	helmkube.Interface
	ctx        context.Context //nolint:containedctx // Helm's interface passes none.
	access     *access
	objects    Objects
	wait       bool
	removalErr error
}

// Build waits for kinds that have only just been defined. It leaves validation to the API server.
func (c *cluster) Build(manifest io.Reader, _ bool) (resources helmkube.ResourceList, err error) {
	text, err := io.ReadAll(manifest)
	if err != nil {
		return nil, err
	}
	err = wait.Until(c.ctx, wait.KindLimit, time.Second, func(context.Context) (err error) {
		if resources, err = c.Interface.Build(bytes.NewReader(text), false); err == nil {
			return nil
		}
		if !strings.Contains(err.Error(), "no matches for kind") {
			return wait.Final{Err: err}
		}
		c.access.mapper.Reset()
		return err
	})
	// Helm takes a List with this annotation for a hook, and its items must then be known as that.
	var document metav1.PartialObjectMetadata
	if yaml.Unmarshal(text, &document) == nil && document.Annotations[addon.HookAnnotation] != "" {
		for _, info := range resources {
			item := info.Object.(*unstructured.Unstructured)
			item.SetAnnotations(labels.Merge(item.GetAnnotations(),
				labels.Set{addon.HookAnnotation: document.Annotations[addon.HookAnnotation]}))
		}
	}
	return resources, err
}

func (c *cluster) Create(resources helmkube.ResourceList, _ ...helmkube.ClientCreateOption) (*helmkube.Result, error) {
	if isHook(resources) {
		return &helmkube.Result{}, c.with(resources, c.objects.CreateHook)
	}
	return c.Update(nil, resources)
}

func (c *cluster) Update(
	original, target helmkube.ResourceList, _ ...helmkube.ClientUpdateOption,
) (*helmkube.Result, error) {
	former, err := objectsOf(original, "")
	if err == nil {
		err = c.with(target, func(ctx context.Context, objects []addon.Object) error {
			return c.objects.Converge(ctx, objects, former)
		})
	}
	return &helmkube.Result{}, err
}

func (c *cluster) Delete(resources helmkube.ResourceList, _ metav1.DeletionPropagation) (*helmkube.Result, []error) {
	var err error
	if isHook(resources) {
		err = c.with(resources, c.objects.DeleteHook)
	} else {
		err = c.objects.Remove(c.ctx)
		c.removalErr = err
	}
	if err != nil {
		return nil, []error{err}
	}
	return &helmkube.Result{}, nil
}

func (c *cluster) GetWaiter(helmkube.WaitStrategy) (helmkube.Waiter, error) { return c, nil }

func (c *cluster) Wait(resources helmkube.ResourceList, _ time.Duration) error {
	if !c.wait {
		return nil
	}
	return c.with(resources, c.objects.AwaitReady)
}

func (c *cluster) WaitWithJobs(resources helmkube.ResourceList, limit time.Duration) error {
	return c.Wait(resources, limit)
}

func (c *cluster) WatchUntilReady(resources helmkube.ResourceList, _ time.Duration) error {
	return c.with(resources, c.objects.AwaitHook)
}

// WaitForDelete has nothing left to wait for, since Delete has.
func (c *cluster) WaitForDelete(helmkube.ResourceList, time.Duration) error { return nil }

func (c *cluster) with(resources helmkube.ResourceList, do func(context.Context, []addon.Object) error) error {
	objects, err := objectsOf(resources, "")
	if err == nil {
		err = do(c.ctx, objects)
	}
	if err != nil {
		return errors.New(c.objects.Redact(err.Error()))
	}
	return nil
}

// isHook is true of an empty list, for which there is nothing to do.
func isHook(resources helmkube.ResourceList) bool {
	return !slices.ContainsFunc(resources, func(info *resource.Info) bool {
		annotations := info.Object.(*unstructured.Unstructured).GetAnnotations()
		return annotations[addon.HookAnnotation] == ""
	})
}

// objectsOf marks them as the owner's, unless that is empty. Of an object that stands twice, the last counts.
func objectsOf(resources helmkube.ResourceList, owner state.ReleaseID) (objects []addon.Object, err error) {
	place := map[state.ObjectID]int{}
	for _, info := range resources {
		manifest := info.Object.(*unstructured.Unstructured).DeepCopy()
		manifest.SetNamespace("")
		if info.Namespaced() {
			manifest.SetNamespace(info.Namespace)
		}
		if owner != "" {
			mark(manifest, owner)
		}
		text, err := manifest.MarshalJSON()
		if err != nil {
			return nil, err
		}
		parsed, err := addon.Parse(text)
		if err != nil {
			return nil, err
		}
		for _, object := range parsed {
			if i, twice := place[object.ObjectID]; twice {
				objects[i] = object
			} else {
				place[object.ObjectID], objects = len(objects), append(objects, object)
			}
		}
	}
	return objects, nil
}

func mark(manifest *unstructured.Unstructured, owner state.ReleaseID) {
	manifest.SetLabels(labels.Merge(manifest.GetLabels(), labels.Set{"app.kubernetes.io/managed-by": "Helm"}))
	manifest.SetAnnotations(labels.Merge(manifest.GetAnnotations(), labels.Set{
		kube.ReleaseNameAnnotation: owner.Name(), kube.ReleaseNamespaceAnnotation: owner.Namespace(),
	}))
}
