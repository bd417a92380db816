package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
)

func servedCommit(t *testing.T) (repo, *server) {
	r := newRepo(t)
	r.commit("one")
	return r, serve(r)
}

func TestFetchesOnlyWhenTheRefMoved(t *testing.T) {
	t.Parallel()
	r, s := servedCommit(t)
	options := Options{Repo: s.address() + "/", CacheDir: t.TempDir()}
	source := open(t, options)
	wantHead(t, source, "one")
	wantHead(t, source, "one")
	wantHead(t, open(t, options), "one")
	s.wantTransfers(1, 0)
	r.commit("two")
	wantHead(t, source, "two")
	s.wantTransfers(1, 1)
}

func TestManyFetchesAreMergedWithoutAnotherClone(t *testing.T) {
	t.Parallel()
	r, s := servedCommit(t)
	options := Options{Repo: s.address(), CacheDir: t.TempDir()}
	source, first := open(t, options), r.commit("first")
	wantHead(t, source, "first")
	last := first
	for i := range maxPacks + 2 {
		last = r.commit(fmt.Sprint("v", i))
		wantHead(t, source, fmt.Sprint("v", i))
	}
	another := open(t, options)
	wantHead(t, another, fmt.Sprint("v", maxPacks+1))
	s.wantTransfers(1, maxPacks+2)
	expect.Same(t, true, expect.Must(another.IsAncestor(t.Context(), first, last)))
	expect.Same(t, 3, len(expect.Must(filepath.Glob(filepath.Join(options.CacheDir, "*", packDirectory, "*.pack")))))
}

func TestMergingLeavesOutWhatOutweighsTheRest(t *testing.T) {
	packs := []storedPack{{"clone", 40_000}, {"merged", 100}}
	for range maxPacks {
		packs = append(packs, storedPack{"fetch", 1})
	}
	expect.Same(t, maxPacks, len(smallPacks(packs)))
	packs[len(packs)-2].size = maxPacks
	expect.Same(t, maxPacks+1, len(smallPacks(packs)))
}

func TestForcePush(t *testing.T) {
	t.Parallel()
	r, s := servedCommit(t)
	source := s.source()
	old := r.commit("two")
	wantHead(t, source, "two")
	amended := r.commit("amended", "--amend")
	r.git("reflog", "expire", "--expire=now", "--all")
	r.git("gc", "--prune=now")
	wantHead(t, source, "amended")
	if found, err := source.IsAncestor(t.Context(), old, amended); found || err != nil {
		t.Errorf("got %v, %v", found, err)
	}
	r.git("reset", "--hard", "HEAD~1")
	wantHead(t, source, "one")
	r.git("update-ref", "-d", "HEAD")
	r.commit("unrelated")
	wantHead(t, source, "unrelated")
}

// git acknowledges more than once when the commits that we have are each other's parents.
func TestFetchOntoSeveralTips(t *testing.T) {
	t.Parallel()
	r, s := servedCommit(t)
	source := s.source()
	for i := range int32(8) {
		name := fmt.Sprint("v", i)
		want := r.commit(name)
		r.git("tag", name)
		if commit, err := source.Resolve(t.Context(), name); err != nil || commit.Hash != want {
			t.Fatalf("%s: got %v, %v", name, commit, err)
		}
		s.wantTransfers(1, i)
	}
}

func TestRemotesThatLackSomething(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	s := serve(r)
	wantError(t, headError(t, s.source()), ErrUnknownRevision, "first commit")
	r.commit("one")
	r.commit("two")
	wantHead(t, serve(r.clone("--no-local", "--depth=1")).source(), "two")
	r.git("symbolic-ref", "HEAD", "refs/heads/master")
	wantError(t, headError(t, s.source()), ErrUnknownRevision, "--ref")
	wantHead(t, open(t, Options{Repo: s.address(), Ref: "main"}), "two")
	wantError(t, headError(t, open(t, Options{Repo: s.address() + "/other"})), nil, "check the URL")
}

func TestBrokenCacheIsRebuilt(t *testing.T) {
	t.Parallel()
	_, s := servedCommit(t)
	replace := func(path string) error {
		return errors.Join(os.RemoveAll(path), os.WriteFile(path, []byte("x"), 0o600))
	}
	flip := func(path string) error {
		data, err := os.ReadFile(path)
		expect.OK(t, err)
		data[len(data)/2] ^= 1
		return errors.Join(os.Remove(path), os.WriteFile(path, data, 0o600),
			os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	}
	for _, pattern := range []string{".", manifestFile, "objects", "objects/pack/*.pack", "objects/pack/*.idx"} {
		harms := []func(string) error{os.RemoveAll, replace}
		if strings.Contains(pattern, "*") {
			harms = append(harms, flip)
		}
		for _, harm := range harms {
			s.clones.Store(0)
			source := s.source()
			wantHead(t, source, "one")
			wantHead(t, source, "one")
			paths, err := filepath.Glob(filepath.Join(source.repository.(*remote).cache.dir, pattern))
			expect.OK(t, err)
			expect.OK(t, harm(paths[0]))
			wantHead(t, source, "one")
			s.wantTransfers(2, 0)
		}
	}
}

func TestUnwritableCache(t *testing.T) {
	t.Parallel()
	r, s := servedCommit(t)
	wantError(t, headError(t, open(t, Options{Repo: s.address(), CacheDir: r.path("cluster.yaml")})), nil,
		"XDG_CACHE_HOME")
}

func TestOutageKeepsWhatWasFetched(t *testing.T) {
	t.Parallel()
	r, s := servedCommit(t)
	source := s.source()
	known := wantHead(t, source, "one").Hash
	r.commit("two")
	for words, outage := range map[string]interception{
		"503": func(w http.ResponseWriter, _ *http.Request, _ string) bool {
			http.Error(w, strings.Repeat("down\n", 5000), http.StatusServiceUnavailable)
			return true
		},
		"fetch": func(w http.ResponseWriter, _ *http.Request, body string) bool {
			if body != "" {
				_, _ = io.WriteString(w, "0008NAK\n0100\x01PACK\x00\x00\x00\x02\x00\x00\x00\x03")
			}
			return body != ""
		},
		"not answer as a git server": func(w http.ResponseWriter, _ *http.Request, _ string) bool {
			_, _ = io.WriteString(w, "<html>Sign in</html>")
			return true
		},
	} {
		s.intercept(outage)
		err := headError(t, source)
		wantError(t, err, nil, words, s.address())
		_, typed := errors.AsType[*UnreadableError](err)
		if !typed || len(err.Error()) > 1000 || errors.Is(err, ErrUnknownRevision) {
			t.Errorf("got %v", err)
		}
		commit, err := source.Resolve(t.Context(), known)
		expect.OK(t, err)
		wantFile(t, commit.FS(), "cluster.yaml", "one")
	}
	s.interception.Store(nil)
	wantHead(t, source, "two")
	s.wantTransfers(1, 1)
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	_, s := servedCommit(t)
	source := s.source()
	ctx, cancel := context.WithCancel(t.Context())
	s.intercept(func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		cancel()
		<-r.Context().Done()
		return true
	})
	_, err := source.Head(ctx)
	wantError(t, err, context.Canceled)
	source.repository.(*remote).listTimeout = 20 * time.Millisecond
	wantError(t, headError(t, source), context.DeadlineExceeded, "no answer within")
}

func TestServerThatStallsInAPack(t *testing.T) {
	t.Parallel()
	_, s := servedCommit(t)
	source := s.source()
	source.repository.(*remote).stallTimeout = 50 * time.Millisecond
	var listings atomic.Int32
	s.intercept(func(w http.ResponseWriter, r *http.Request, body string) bool {
		if body == "" {
			listings.Add(1)
			return false
		}
		_, _ = io.WriteString(w, "0008NAK\n0011\x01PACK\x00\x00\x00\x02\x00\x00\x00\x03")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	})
	wantError(t, headError(t, source), context.DeadlineExceeded, "no answer within 50ms")
	if got := listings.Load(); got != 1 {
		t.Errorf("got %d tries, want 1", got)
	}
}

func TestServerThatInsistsOnMultiACK(t *testing.T) {
	t.Parallel()
	r, s := servedCommit(t)
	s.intercept(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		refuse := body != "" && !strings.Contains(body, "multi_ack")
		if refuse {
			http.Error(w, "multi_ack is required", http.StatusBadRequest)
		}
		return refuse
	})
	source := s.source()
	wantHead(t, source, "one")
	r.commit("two")
	wantHead(t, source, "two")
	s.wantTransfers(2, 0)
}

func TestSourcesShareACache(t *testing.T) {
	t.Parallel()
	_, s := servedCommit(t)
	options := Options{Repo: s.address(), CacheDir: t.TempDir()}
	var group errgroup.Group
	for range 6 {
		source := open(t, options)
		group.Go(func() error { return headError(t, source) })
	}
	expect.OK(t, group.Wait())
	s.wantTransfers(1, 0)
}

func TestTokenAndPrivateCA(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("one")
	s := unstarted(r)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	s.intercept(func(w http.ResponseWriter, r *http.Request, _ string) bool {
		user, password, _ := r.BasicAuth()
		refuse := password != "right" && user != "right"
		if refuse {
			http.Error(w, user+":"+password+" "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
		return refuse
	})
	ca := s.caFile()
	with := func(user string) string { return strings.Replace(s.address(), "//", "//"+user+"@", 1) }
	for _, options := range []Options{
		{Repo: s.address(), Token: "right\n"}, {Repo: with("me:right")}, {Repo: with("right")},
	} {
		wantError(t, headError(t, open(t, options)), nil, "server's CA")
		options.CAFile = ca
		wantHead(t, open(t, options), "one")
	}
	for _, options := range []Options{
		{Repo: s.address(), Token: "hush"}, {Repo: with("me:hush")}, {Repo: with("hush")},
	} {
		options.CAFile = ca
		err := headError(t, open(t, options))
		wantError(t, err, nil, "give a token", "Basic ***")
		if strings.Contains(err.Error(), "hush") {
			t.Errorf("the token shows: %v", err)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for words, options := range map[string]Options{
		"--repo":               {},
		"not supported":        {Repo: "git://me:hush@127.0.0.1/infra"},
		"not valid":            {Repo: "https://me:hush#@127.0.0.1/infra"},
		"no usable path":       {Repo: "git@127.0.0.1:--help"},
		"holds no certificate": {Repo: "https://127.0.0.1/infra", CAFile: os.DevNull},
	} {
		_, err := Open(options)
		wantError(t, err, nil, words)
		if strings.Contains(err.Error(), "hush") {
			t.Errorf("the password shows: %v", err)
		}
	}
}
