package artifact

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/singleflight"
)

// cache holds one source's downloads in the artifact layout, each with its
// digest beside it. A file enters only by rename, whole and verified.
type cache struct {
	root, temp string
	hashes     *hasher
	flights    singleflight.Group
}

func newCache(dir, source string, hashes *hasher) *cache {
	return &cache{root: filepath.Join(dir, source), temp: filepath.Join(dir, "tmp"), hashes: hashes}
}

// lookup returns the entry at name, unless it is absent, damaged or other than a wanted digest.
func (c *cache) lookup(ctx context.Context, name, want string) (File, bool) {
	path := filepath.Join(c.root, name)
	if want == "" {
		want, _ = readSum(path+sumSuffix, "")
		if want == "" {
			return File{}, false
		}
	}
	file, err := c.hashes.file(ctx, path)
	return file, err == nil && file.SHA256 == want
}

// obtain returns the entry at name, and calls fill if it is not in order.
// Entries that one fill brings together have the same key.
func (c *cache) obtain(ctx context.Context, key, name, want string, fill func() error) (File, error) {
	for {
		if file, ok := c.lookup(ctx, name, want); ok {
			return file, nil
		}
		servedFor, err := share(ctx, &c.flights, key, func() (string, error) {
			// A fill may have ended since the look above.
			if _, ok := c.lookup(ctx, name, want); ok {
				return name + want, nil
			}
			return name + want, fill()
		})
		if err != nil {
			return File{}, err
		}
		if servedFor != name+want {
			continue
		}
		file, ok := c.lookup(ctx, name, want)
		if !ok {
			return File{}, errors.Join(ctx.Err(),
				fmt.Errorf("%w: the download did not bring %s; check the name and version", ErrMissing, name))
		}
		return file, nil
	}
}

// staged is a complete temporary file.
type staged struct{ path, sha256 string }

func (s staged) discard() { _ = os.Remove(s.path) }

func (c *cache) stage(content io.Reader) (staged, error) {
	if err := os.MkdirAll(c.temp, 0o755); err != nil {
		return staged{}, c.diskError(err)
	}
	file, err := os.CreateTemp(c.temp, "part-*")
	if err != nil {
		return staged{}, c.diskError(err)
	}
	hash := sha256.New()
	if _, err = io.Copy(io.MultiWriter(file, hash), content); err == nil {
		err = errors.Join(file.Chmod(0o755), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			err = c.diskError(err)
		}
		return staged{}, err
	}
	return staged{file.Name(), hex.EncodeToString(hash.Sum(nil))}, nil
}

// download stages address, provided that it has the digest that where gave.
func (c *cache) download(ctx context.Context, web *client, address, where, want string) (part staged, err error) {
	c.sweep()
	err = web.get(ctx, address, func(body io.Reader) error {
		part, err = c.stage(body)
		return err
	})
	if err != nil {
		return staged{}, err
	}
	if part.sha256 != want {
		part.discard()
		return staged{}, fmt.Errorf("%w: %s has SHA-256 %s, but %s says %s; the download was discarded: try again, "+
			"and check the source and any proxy",
			ErrChecksum, address, part.sha256, where, want)
	}
	return part, nil
}

// publish makes part the entry at name, or discards it.
func (c *cache) publish(part staged, name string) error {
	path := filepath.Join(c.root, name)
	file, err := os.Open(part.path)
	if err == nil {
		defer file.Close()
		err = writeFile(path+sumSuffix, []byte(part.sha256+"\n"))
	}
	if err == nil {
		err = os.Rename(part.path, path)
	}
	if err != nil {
		part.discard()
		return c.diskError(err)
	}
	// The rename changed the stamp, and by now the name may be another process's file.
	now, err := stampOf(file)
	if err != nil {
		return c.diskError(err)
	}
	c.hashes.remember(path, record{now, part.sha256})
	return nil
}

// sweep removes what killed processes left, once no download can still own it.
func (c *cache) sweep() {
	entries, _ := os.ReadDir(c.temp)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > downloadTimeout {
			_ = os.Remove(filepath.Join(c.temp, entry.Name()))
		}
	}
}

func (c *cache) diskError(err error) error {
	return fmt.Errorf("write to the artifact cache: %w; make sure that %s is writable and has room",
		err, filepath.Dir(c.root))
}
