package statestore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"

	"keelson.dev/keelson/internal/fswatch"
)

func (d *directory) watchInbox(ctx context.Context) (<-chan struct{}, error) {
	inbox := d.locate(inboxDir)
	if err := makeDir(d.disk, inbox); err != nil {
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
	return fswatch.Hints(ctx, watcher, watch), nil
}

type inboxWatch struct {
	path    string
	watcher *fsnotify.Watcher
	watched os.FileInfo
}

func (w *inboxWatch) Matters(event fsnotify.Event) bool {
	return event.Has(fsnotify.Create) && !strings.HasPrefix(filepath.Base(event.Name), tempPrefix)
}

func (w *inboxWatch) Rewatch() bool {
	fresh, err := w.follow()
	return fresh && err == nil
}

// follow watches the directory that has the inbox's name now, and reports whether
// it is a new one. A watch stays with a directory whose parent is moved away.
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
