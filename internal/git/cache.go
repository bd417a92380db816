package git

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const manifestFile = "manifest.json"

// packCache keeps the packs fetched from one remote. Processes may share it.
// Nothing in it is precious: whatever looks wrong is fetched again.
type packCache struct {
	dir string
	// turn orders this process's users, and guards checked.
	turn chan struct{}
	// checked has the files whose checksums were right, as they were then.
	checked map[string]os.FileInfo
}

// manifest says what a cache should hold.
type manifest struct {
	Packs []string `json:"packs"`
	// Tips are the refs as last fetched. The packs hold all of their history.
	Tips map[string]string `json:"tips"`
}

func newPackCache(root, remote string) (*packCache, error) {
	if root == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("find a directory for the git cache: %w; set XDG_CACHE_HOME", err)
		}
		root = filepath.Join(userCache, "keelson", "git")
	}
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, fmt.Errorf("find the git cache: %w", err)
	}
	digest := sha256.Sum256([]byte(remote))
	return &packCache{dir: filepath.Join(root, fmt.Sprintf("%x", digest[:12])), turn: make(chan struct{}, 1)}, nil
}

func (c *packCache) lock(ctx context.Context) (unlock func(), err error) {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	lock := flock.New(c.dir + ".lock")
	if err = os.MkdirAll(filepath.Dir(c.dir), 0o700); err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		<-c.turn
		if ctx.Err() == nil {
			err = fmt.Errorf("%w; set XDG_CACHE_HOME to a directory that this user can write to", err)
		}
		return nil, fmt.Errorf("lock the git cache %s: %w", c.dir, err)
	}
	return func() {
		_ = lock.Unlock()
		<-c.turn
	}, nil
}

// inspect returns what the cache holds, or nil when it is missing or damaged.
func (c *packCache) inspect() *manifest {
	var held manifest
	data, err := os.ReadFile(filepath.Join(c.dir, manifestFile))
	if err != nil || json.Unmarshal(data, &held) != nil || len(held.Tips) == 0 ||
		!slices.Equal(held.Packs, packsIn(c.dir)) {
		return nil
	}
	checked := map[string]os.FileInfo{}
	for _, pack := range held.Packs {
		for _, name := range []string{pack + ".pack", pack + ".idx"} {
			path := filepath.Join(c.dir, packDirectory, name)
			now, err := os.Stat(path)
			if err != nil {
				return nil
			}
			then := c.checked[name]
			unchanged := then != nil && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime())
			if !unchanged && !endsWithItsChecksum(path, now.Size()) {
				return nil
			}
			checked[name] = now
		}
	}
	c.checked = checked
	return &held
}

func packsIn(dir string) []string {
	// A directory that cannot be listed holds no pack that could be used.
	entries, _ := os.ReadDir(filepath.Join(dir, packDirectory))
	var packs []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".pack"); ok {
			packs = append(packs, name)
		}
	}
	return packs
}

// endsWithItsChecksum holds for a sound pack, and for a sound index.
func endsWithItsChecksum(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	digest := sha1.New()
	if _, err := io.CopyN(digest, file, size-sha1.Size); err != nil {
		return false
	}
	trailer, err := io.ReadAll(file)
	return err == nil && bytes.Equal(trailer, digest.Sum(nil))
}

// rebuild clones beside the cache, so that a failure leaves the old one in use.
func (c *packCache) rebuild(pack io.Reader, tips []candidate) error {
	fresh, old := c.dir+".new", c.dir+".old"
	if err := errors.Join(os.RemoveAll(fresh), os.RemoveAll(old), os.Mkdir(fresh, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	if err := storePack(fresh, pack, tips, manifest{Tips: map[string]string{}}); err != nil {
		return err
	}
	if err := os.Rename(c.dir, old); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.Rename(fresh, c.dir); err != nil {
		return err
	}
	return os.RemoveAll(old)
}

func storePack(dir string, pack io.Reader, tips []candidate, held manifest) error {
	defer removePartialPacks(dir)
	if err := packfile.UpdateObjectStorage(openStorage(dir), pack); err != nil {
		return err
	}
	stored := &objects{dir: dir}
	for _, tip := range tips {
		if _, err := stored.size(tip.hash); err != nil {
			return fmt.Errorf("the server did not send %s: %w", tip.name, err)
		}
		held.Tips[tip.name] = tip.hash.String()
	}
	if err := mergePacks(dir); err != nil {
		return fmt.Errorf("merge the cache's packs: %w", err)
	}
	held.Packs = packsIn(dir)
	data, err := json.Marshal(held)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, manifestFile), data, 0o600, renameio.WithTempDir(dir))
}

// removePartialPacks clears what go-git leaves behind when a transfer breaks off.
func removePartialPacks(dir string) {
	packs := filepath.Join(dir, packDirectory)
	entries, _ := os.ReadDir(packs)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "tmp_") {
			_ = os.Remove(filepath.Join(packs, entry.Name()))
		}
	}
}
