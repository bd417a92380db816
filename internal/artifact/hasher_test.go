package artifact

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
)

// wantNoHashing watches the records, of which each hashing writes one.
func wantNoHashing(t *testing.T, cacheDir string, work func()) {
	t.Helper()
	pattern, old := filepath.Join(cacheDir, "sums", "*"), time.Unix(1, 0)
	records, _ := filepath.Glob(pattern)
	if len(records) == 0 {
		t.Fatal("no digest was kept")
	}
	for _, name := range records {
		expect.OK(t, os.Chtimes(name, old, old))
	}
	work()
	records, _ = filepath.Glob(pattern)
	for _, name := range records {
		if info, err := os.Stat(name); err != nil || !info.ModTime().Equal(old) {
			t.Errorf("a file was hashed again: %v", err)
		}
	}
}

func TestAFileIsHashedOnce(t *testing.T) {
	const images = "images/linux-amd64/"
	s := newSite(t)
	root := t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	expect.OK(t, os.Symlink(root, link))
	for name, content := range map[string]string{
		kubeletPath: "good", kubeletPath + sumSuffix: sum("good"), images + "a.tar": "a",
		images + sumsName: sum("a") + "  a.tar",
	} {
		s.put(name, content)
		write(t, root, name, content)
	}
	use := func(store *Store) {
		wantBinary(t, store, kubelet, "good")
		wantImages(t, store, "a.tar=a")
		if got, err := store.ImageDigests(t.Context(), "amd64"); err != nil || !slices.Equal(got, []string{sum("a")}) {
			t.Errorf("the images' digests are %v: %v", got, err)
		}
	}
	for first, later := range map[string]string{root: link, s.URL: s.URL} {
		cacheDir := t.TempDir()
		store := open(t, Options{Source: first, CacheDir: cacheDir})
		use(store)
		wantNoHashing(t, cacheDir, func() {
			use(store)
			use(open(t, Options{Source: later, CacheDir: cacheDir}))
		})
	}
	s.wantHits(t, images+"a.tar", 1)
}
