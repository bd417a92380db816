package state

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// rewatchInterval is how soon an inbox that was deleted and made again is watched again.
const rewatchInterval = time.Second

func (f *folder) watchInbox(ctx context.Context) (<-chan struct{}, error) {
	inbox := f.locate(inboxDir)
	if err := makeDir(f.disk, inbox); err != nil {
		return nil, writeFailure(inbox, err)
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch %s: %w", inbox, err)
	}
	if err := watcher.Add(inbox); err != nil {
		watcher.Close()
		return nil, fmt.Errorf("watch %s: %w", inbox, err)
	}
	hints := make(chan struct{}, 1)
	go func() {
		defer watcher.Close()
		for rewatch := time.Tick(rewatchInterval); ctx.Err() == nil; {
			if awaitRequest(ctx, watcher, inbox, rewatch) {
				select {
				case hints <- struct{}{}:
				default:
				}
			}
		}
	}()
	return hints, nil
}

// awaitRequest waits for one event, and reports whether a request may have come with it.
func awaitRequest(ctx context.Context, watcher *fsnotify.Watcher, inbox string, rewatch <-chan time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case event := <-watcher.Events:
		return event.Has(fsnotify.Create) && !strings.HasPrefix(filepath.Base(event.Name), tempPrefix)
	case <-watcher.Errors:
		return true
	case <-rewatch:
		// Adding again also follows an inbox whose parent was moved away.
		lost := len(watcher.WatchList()) == 0
		return watcher.Add(inbox) == nil && lost
	}
}
