//go:build lab

package rook

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// mirror is a copy of the objects of one kind.
type mirror[Object metav1.Object] struct {
	mu      sync.Mutex
	objects map[string]Object
}

func (m *mirror[Object]) get(name string) (Object, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, ok := m.objects[name]
	return object, ok
}

func (m *mirror[Object]) list() []Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.objects), func(a, b Object) int {
		return strings.Compare(a.GetName(), b.GetName())
	})
}

// change returns the two sides of a change, of which either may be nil.
func (m *mirror[Object]) change(object Object, deleted bool) (old, now Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old = m.objects[object.GetName()]
	if deleted {
		delete(m.objects, object.GetName())
		return object, now
	}
	m.objects[object.GetName()] = object
	return old, object
}

type watcher interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follow keeps a mirror, and records what describe makes of each change.
func follow[Object metav1.Object](
	r *Rook, source watcher, describe func(old, now Object) (Event, []Kind),
) *mirror[Object] {
	m := &mirror[Object]{objects: map[string]Object{}}
	apply := func(object Object, deleted bool, version string) {
		event, kinds := describe(m.change(object, deleted))
		event.revision, _ = strconv.ParseInt(version, 10, 64) // without one, it goes last
		for _, event.Kind = range kinds {
			r.record(event)
		}
	}
	// A watch begins with every object that exists, and then a bookmark.
	options := metav1.ListOptions{
		SendInitialEvents:    new(true),
		AllowWatchBookmarks:  true,
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}
	r.every(200*time.Millisecond, func(context.Context) error {
		stream, err := source.Watch(r.life, options)
		if err != nil {
			return err
		}
		defer stream.Stop()
		seen := map[string]bool{}
		for change := range stream.ResultChan() {
			object, ok := change.Object.(Object)
			switch {
			case !ok:
				return apierrors.FromObject(change.Object)
			case change.Type != watch.Bookmark:
				seen[object.GetName()] = true
				apply(object, change.Type == watch.Deleted, object.GetResourceVersion())
			default:
				for _, gone := range slices.DeleteFunc(m.list(), func(o Object) bool { return seen[o.GetName()] }) {
					apply(gone, true, "")
				}
			}
		}
		return nil
	})
	return m
}
