package artifact

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
)

func newMirror(t *testing.T) (*site, Options) {
	s := newSite(t)
	s.put(kubeletPath, "good")
	s.put(kubeletPath+sumSuffix, sum("good"))
	return s, Options{Source: s.URL + "/", CacheDir: t.TempDir()}
}

func TestMirrorIsAskedOnce(t *testing.T) {
	s, options := newMirror(t)
	store := open(t, options)
	var group errgroup.Group
	for range 20 {
		group.Go(func() error { return binaryError(t, store, kubelet) })
	}
	expect.OK(t, group.Wait())
	wantBinary(t, open(t, options), kubelet, "good")
	s.wantHits(t, kubeletPath, 1)
	s.wantHits(t, kubeletPath+sumSuffix, 1)

	other, _ := newMirror(t)
	other.put(kubeletPath, "patched")
	other.put(kubeletPath+sumSuffix, sum("patched"))
	wantBinary(t, open(t, Options{Source: other.URL, CacheDir: options.CacheDir}), kubelet, "patched")
}

func TestDamagedCacheIsFilledAgain(t *testing.T) {
	s, options := newMirror(t)
	file := wantBinary(t, open(t, options), kubelet, "good")
	for i, name := range []string{file.Path, file.Path + sumSuffix} {
		write(t, "", name, "rubbish")
		wantBinary(t, open(t, options), kubelet, "good")
		s.wantHits(t, kubeletPath, i+2)
	}
	store := open(t, options)
	expect.OK(t, os.RemoveAll(options.CacheDir))
	wantBinary(t, store, kubelet, "good")

	options.CacheDir = file.Path
	wantError(t, binaryError(t, open(t, options), kubelet), nil, "is writable and has room")
}

func TestFailedDownloadLeavesNothing(t *testing.T) {
	begin := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "4")
		_, _ = io.WriteString(w, "go")
		w.(http.Flusher).Flush()
	}
	for words, page := range map[string]http.HandlerFunc{
		"bad checksum":          func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "evil") },
		"missing artifact":      status(http.StatusNotFound),
		"status 503":            status(http.StatusServiceUnavailable),
		"check the credentials": status(http.StatusUnauthorized),
		"unexpected EOF":        begin,
		"too many redirects":    http.RedirectHandler("/"+kubeletPath, http.StatusFound).ServeHTTP,
		"no data came": func(w http.ResponseWriter, r *http.Request) {
			begin(w, r)
			<-r.Context().Done()
		},
	} {
		s, options := newMirror(t)
		s.handle(kubeletPath, page)
		failing := options
		if words == "no data came" {
			failing.StallTimeout = 100 * time.Millisecond
		}
		wantError(t, binaryError(t, open(t, failing), kubelet), nil, words, kubeletPath)
		if left, _ := filepath.Glob(filepath.Join(options.CacheDir, "*", "*")); len(left) > 0 {
			t.Errorf("%s: the cache holds %v", words, left)
		}
		s.put(kubeletPath, "good")
		wantBinary(t, open(t, options), kubelet, "good")
	}
}

func TestMirrorMustPublishAChecksum(t *testing.T) {
	s := newSite(t)
	store := open(t, Options{Source: s.URL})
	wantError(t, binaryError(t, store, kubelet), ErrMissing, kubeletPath)
	s.put(kubeletPath, "good")
	wantError(t, binaryError(t, store, kubelet), ErrChecksum, "none is published")
	// Object stores answer 403 for a file that is not there.
	s.handle(kubeletPath+sumSuffix, status(http.StatusForbidden))
	s.put(path.Join(path.Dir(kubeletPath), sumsName), sum("good")+"  kubelet\n")
	wantBinary(t, store, kubelet, "good")
}

func TestMirrorImages(t *testing.T) {
	const directory = "images/linux-amd64/"
	s, options := newMirror(t)
	store := open(t, options)
	wantImages(t, store, "")
	s.put(directory+"a%2B1.tar", "a")
	for _, content := range []string{"b", "newer"} {
		s.put(directory+"b.tar", content)
		s.put(directory+sumsName, sum(content)+"  b.tar\n"+sum("a")+"  a+1.tar\n"+sum("")+"  notes.txt\n")
		wantImages(t, store, "a+1.tar=a b.tar="+content)
	}
	s.wantHits(t, directory+"a%2B1.tar", 1)
	s.handle(directory+sumsName, status(http.StatusBadGateway))
	wantImages(t, open(t, options), "a+1.tar=a b.tar=newer")
	_, err := open(t, Options{Source: s.URL}).Images(t.Context(), "amd64")
	wantError(t, err, nil, "status 502")

	for text, words := range map[string]string{
		"<html>": "holds no SHA-256", sum("a") + "  ../../a.tar": "not a file of that directory",
	} {
		s.put(directory+sumsName, text)
		_, err := store.Images(t.Context(), "amd64")
		wantError(t, err, ErrChecksum, words)
	}
}

func TestImageDigestsNeedNoDownload(t *testing.T) {
	const directory = "images/linux-amd64/"
	s, options := newMirror(t)
	s.put(directory+sumsName, sum("b")+"  b.tar\n"+sum("a")+"  a.tar\n"+sum("")+"  notes.txt\n")
	got, err := open(t, options).ImageDigests(t.Context(), "amd64")
	if err != nil || !slices.Equal(got, []string{sum("a"), sum("b")}) {
		t.Errorf("got %v, %v", got, err)
	}
	s.wantHits(t, directory+"a.tar", 0)
}

func TestMirrorPasswordIsSentAndNeverShown(t *testing.T) {
	s, _ := newMirror(t)
	s.handle(kubeletPath, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, "good")
	})
	with := func(password string) string { return strings.Replace(s.URL, "//", "//me:"+password+"@", 1) }
	wantBinary(t, open(t, Options{Source: with("right")}), kubelet, "good")
	_, badURL := Open(Options{Source: with("hush") + "?query"})
	for _, err := range []error{badURL, binaryError(t, open(t, Options{Source: with("hush")}), kubelet)} {
		if err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOneCallerGivingUpFailsNoOther(t *testing.T) {
	s, options := newMirror(t)
	store := open(t, options)
	started := make(chan struct{})
	s.handle(kubeletPath, func(_ http.ResponseWriter, r *http.Request) {
		s.put(kubeletPath, "good")
		close(started)
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	first, second := make(chan error), make(chan error)
	go func() {
		_, err := store.Binary(ctx, kubelet)
		first <- err
	}()
	<-started
	go func() { second <- binaryError(t, store, kubelet) }()
	cancel()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expect.OK(t, <-second)
}
