package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
)

type list interface {
	metav1.ListInterface
	runtime.Object
}

// source is a typed client of one resource, whose lists are Ls.
type source[L list] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// await calls judge with each state of one object, or with nil while there is
// none, until judge returns something other than a retryable.
func await[T any, L list](ctx context.Context, what string, from source[L], name string, judge func(*T) error) error {
	return retry(ctx, what, func(ctx context.Context) error {
		options := metav1.ListOptions{FieldSelector: named(name)}
		listed, err := from.List(ctx, options)
		if err != nil {
			return err
		}
		current, err := only[T](listed)
		if err != nil {
			return err
		}
		verdict := judge(current)
		if !transient(verdict) {
			return verdict
		}
		options.ResourceVersion = listed.GetResourceVersion()
		changes, err := from.Watch(ctx, options)
		if err != nil {
			if ctx.Err() != nil {
				return verdict
			}
			return err
		}
		defer changes.Stop()
		for event := range changes.ResultChan() {
			object, ok := any(event.Object).(*T)
			if !ok {
				break
			}
			if event.Type == watch.Deleted {
				object = nil
			}
			verdict = judge(object)
			if !transient(verdict) {
				break
			}
		}
		return verdict
	})
}

// only returns the item of a list that has at most one.
func only[T any](listed runtime.Object) (*T, error) {
	items, err := meta.ExtractList(listed)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	item, _ := any(items[0]).(*T)
	return item, nil
}

func named(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// each visits a list in pages. It does not retry.
func each[Item, List runtime.Object](
	ctx context.Context, what string, list func(context.Context, metav1.ListOptions) (List, error),
	options metav1.ListOptions, visit func(Item),
) error {
	return once(ctx, what, func(ctx context.Context) error {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return list(ctx, options)
		})
		return pages.EachListItem(ctx, options, func(object runtime.Object) error {
			visit(object.(Item))
			return nil
		})
	})
}
