package chart

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/spec"
)

// cacheEntry is the path of a chart's archive in the cache, and empty where there is no cache. The checksum stands
// beside it, as in an artifact directory, so that the two can be copied there.
type cacheEntry string

const sumSuffix = ".sha256"

func (s *Store) cacheEntry(chart spec.Chart) cacheEntry {
	dir := s.CacheDir
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(base, "keelson", "charts")
	}
	repository := Checksum([]byte(chart.Repository))[:16]
	return cacheEntry(filepath.Join(dir, repository, archiveName(chart.Name, chart.Version)))
}

// read reports false for an entry that is absent or damaged.
func (e cacheEntry) read() ([]byte, bool) {
	archive, err := input.ReadFile(string(e), input.Large)
	if err != nil {
		return nil, false
	}
	sum, err := input.ReadFile(string(e)+sumSuffix, input.Small)
	return archive, err == nil && strings.TrimSpace(string(sum)) == Checksum(archive)
}

// write needs no lock: read takes a torn entry for a damaged one.
func (e cacheEntry) write(archive []byte) error {
	if e == "" {
		return nil
	}
	// A chart that needed a login is not for other users.
	dir := filepath.Dir(string(e))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	sum := []byte(Checksum(archive) + "\n")
	return errors.Join(renameio.WriteFile(string(e)+sumSuffix, sum, 0o600, renameio.WithTempDir(dir)),
		renameio.WriteFile(string(e), archive, 0o600, renameio.WithTempDir(dir)))
}
