package state

import (
	"context"
	"fmt"
	"os"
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
	watch := &inboxWatch{path: inbox, watcher: watcher}
	if _, err := watch.follow(); err != nil {
		watcher.Close()
		return nil, fmt.Errorf("watch %s: %w", inbox, err)
	}
	hints := make(chan struct{}, 1)
	go func() {
		defer watcher.Close()
		for rewatch := time.Tick(rewatchInterval); ctx.Err() == nil; {
			if watch.await(ctx, rewatch) {
				select {
				case hints <- struct{}{}:
				default:
				}
			}
		}
	}()
	return hints, nil
}

type inboxWatch struct {
	path    string
	watcher *fsnotify.Watcher
	watched os.FileInfo
}

// await waits for one event, and reports whether a request may have come with it.
func (w *inboxWatch) await(ctx context.Context, rewatch <-chan time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case event := <-w.watcher.Events:
		return event.Has(fsnotify.Create) && !strings.HasPrefix(filepath.Base(event.Name), tempPrefix)
	case <-w.watcher.Errors:
		return true
	case <-rewatch:
		fresh, err := w.follow()
		return fresh && err == nil
	}
}

// follow watches the folder that has the inbox's name now, and reports whether
// it is a new one. A watch stays with a folder whose parent is moved away.
func (w *inboxWatch) follow() (bool, error) {
	current, err := os.Stat(w.path)
	if err != nil || (os.SameFile(current, w.watched) && len(w.watcher.WatchList()) > 0) {
		return false, err
	}
	// There may be no watch to remove.
	_ = w.watcher.Remove(w.path)
	w.watched = current
	return true, w.watcher.Add(w.path)
}
