// Package fswatch turns changes of files into hints to look again. A hint may come without cause, so whoever
// takes one must look for itself.
package fswatch

import (
	"context"
	"time"

	"github.com/fsnotify/fsnotify"
)

// rewatchInterval is how soon a directory that was missing or replaced is watched again.
const rewatchInterval = time.Second

// Subject is what is being watched.
type Subject interface {
	// Matters reports whether an event is worth a hint.
	Matters(fsnotify.Event) bool
	// Rewatch adds the directories that are not watched any more, and reports whether there were some.
	Rewatch() bool
}

// Hints sends one hint for any number of changes, and closes the watcher when ctx ends.
func Hints(ctx context.Context, watcher *fsnotify.Watcher, subject Subject) <-chan struct{} {
	hints := make(chan struct{}, 1)
	hintIf := func(changed bool) {
		if changed && len(hints) == 0 {
			hints <- struct{}{}
		}
	}
	go func() {
		defer watcher.Close()
		for rewatch := time.Tick(rewatchInterval); ; {
			select {
			case <-ctx.Done():
				return
			case event := <-watcher.Events:
				hintIf(subject.Matters(event))
			case <-watcher.Errors:
				// Events may have been lost.
				hintIf(true)
			case <-rewatch:
				hintIf(subject.Rewatch())
			}
		}
	}()
	return hints
}
