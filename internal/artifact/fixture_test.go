package artifact

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

const kubeletPath = "kubernetes/v1.34.3/linux-amd64/kubelet"

var kubelet = Ref{Kubernetes, spec.Version{Major: 1, Minor: 34, Patch: 3}, "amd64", "kubelet"}

// wantError checks the kind, unless it is nil, and the words.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) {
		t.Fatalf("got %v, want an error of kind %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func write(t *testing.T, root, name, content string) {
	t.Helper()
	path := filepath.Join(root, name)
	expect.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	expect.OK(t, os.WriteFile(path, []byte(content), 0o644))
}

func open(t *testing.T, options Options) *Store {
	t.Helper()
	if options.CacheDir == "" {
		options.CacheDir = t.TempDir()
	}
	store, err := Open(options)
	expect.OK(t, err)
	return store
}

func contentOf(t *testing.T, file File) string {
	t.Helper()
	data, err := os.ReadFile(file.Path)
	expect.OK(t, err)
	if file.SHA256 != sum(string(data)) || file.Size != int64(len(data)) || file.Name != filepath.Base(file.Path) {
		t.Errorf("%+v does not describe %q", file, data)
	}
	return string(data)
}

func wantBinary(t *testing.T, store *Store, ref Ref, want string) File {
	t.Helper()
	file, err := store.Binary(t.Context(), ref)
	expect.OK(t, err)
	if got := contentOf(t, file); got != want {
		t.Errorf("%s holds %q, want %q", ref, got, want)
	}
	return file
}

func wantImages(t *testing.T, store *Store, want string) {
	t.Helper()
	files, err := store.Images(t.Context(), "amd64")
	expect.OK(t, err)
	var got []string
	for _, file := range files {
		got = append(got, file.Name+"="+contentOf(t, file))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the images are %q, want %q", got, want)
	}
}

func binaryError(t *testing.T, store *Store, ref Ref) error {
	_, err := store.Binary(t.Context(), ref)
	return err
}

// site is a web server on loopback. Paths have no leading slash, and are as they were sent.
type site struct {
	*httptest.Server

	mu    sync.Mutex
	pages map[string]http.HandlerFunc
	hits  map[string]int
}

func newSite(t *testing.T) *site {
	s := &site{pages: map[string]http.HandlerFunc{}, hits: map[string]int{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.EscapedPath()[1:]
		s.mu.Lock()
		s.hits[path]++
		page := s.pages[path]
		s.mu.Unlock()
		if page == nil {
			page = http.NotFound
		}
		page(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func (s *site) handle(path string, page http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages[path] = page
}

func (s *site) put(path, content string) {
	s.handle(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) })
}

func (s *site) wantHits(t *testing.T, path string, want int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hits[path] != want {
		t.Errorf("%s was asked for %d times, want %d", path, s.hits[path], want)
	}
}

// RoundTrip sends every request to the site, with its scheme and host in the path.
func (s *site) RoundTrip(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	request.URL.Path = "/" + original.URL.String()
	request.URL.Scheme, request.URL.Host = "http", s.Listener.Addr().String()
	return s.Client().Transport.RoundTrip(request)
}
