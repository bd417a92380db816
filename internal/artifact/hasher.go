package artifact

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"
)

// hasher remembers the SHA-256 of local files, in memory and on disk, for as
// long as their stamp stays the same, and by whatever links they are reached.
type hasher struct {
	// dir is empty when there is no cache directory.
	dir     string
	flights singleflight.Group

	mu    sync.Mutex
	known map[string]record
}

type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
	// Changed is the inode's time, which a copy or a reproducible build cannot set back.
	Changed int64 `json:"changed"`
}

type record struct {
	stamp
	SHA256 string `json:"sha256"`
}

func stampOf(file *os.File) (stamp, error) {
	var status unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &status); err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	return stamp{status.Size, status.Mtim.Nano(), status.Ctim.Nano()}, nil
}

func newHasher(cacheDir string) *hasher {
	h := &hasher{known: map[string]record{}}
	if cacheDir != "" {
		h.dir = filepath.Join(cacheDir, "sums")
	}
	return h
}

func (h *hasher) file(ctx context.Context, path string) (File, error) {
	return share(ctx, &h.flights, path, func() (File, error) {
		info, err := os.Stat(path)
		if err != nil {
			return File{}, err
		}
		if !info.Mode().IsRegular() {
			return File{}, fmt.Errorf("%w: %s is not a regular file", ErrMissing, path)
		}
		file, err := os.Open(path)
		if err != nil {
			return File{}, err
		}
		defer file.Close()
		now, err := stampOf(file)
		if err != nil {
			return File{}, err
		}
		r, ok := h.recall(path, now)
		if !ok {
			if r, err = hashFile(ctx, file, now); err != nil {
				return File{}, err
			}
			h.remember(path, r)
		}
		return File{Name: filepath.Base(path), Path: path, SHA256: r.SHA256, Size: r.Size}, nil
	})
}

func hashFile(ctx context.Context, file *os.File, before stamp) (record, error) {
	stop := context.AfterFunc(ctx, func() { _ = file.Close() })
	defer stop()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return record{}, err
	}
	after, err := file.Stat()
	if err != nil {
		return record{}, err
	}
	if after.Size() != before.Size || after.ModTime().UnixNano() != before.Modified {
		return record{}, fmt.Errorf("%s changed while it was being read; try again once it is complete", file.Name())
	}
	return record{before, hex.EncodeToString(hash.Sum(nil))}, nil
}

func (h *hasher) recordPath(path string) string { return filepath.Join(h.dir, shortHash(path)) }

func withoutLinks(path string) string {
	if direct, err := filepath.EvalSymlinks(path); err == nil {
		return direct
	}
	return path
}

func (h *hasher) recall(path string, now stamp) (record, bool) {
	path = withoutLinks(path)
	h.mu.Lock()
	defer h.mu.Unlock()
	r, ok := h.known[path]
	if ok && r.stamp == now {
		return r, true
	}
	if h.dir == "" {
		return record{}, false
	}
	r = record{}
	text, err := os.ReadFile(h.recordPath(path))
	if err != nil || json.Unmarshal(text, &r) != nil || r.stamp != now || len(r.SHA256) != 2*sha256.Size {
		return record{}, false
	}
	h.known[path] = r
	return r, true
}

// remember ignores a disk that it cannot write to, which costs only time.
func (h *hasher) remember(path string, r record) {
	path = withoutLinks(path)
	h.mu.Lock()
	h.known[path] = r
	h.mu.Unlock()
	if text, err := json.Marshal(r); err == nil && h.dir != "" {
		_ = writeFile(h.recordPath(path), text)
	}
}

func writeFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// shortHash turns any text into a file name.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
