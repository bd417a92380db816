package git

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/skeema/knownhosts"

	"keelson.dev/keelson/internal/expect"
)

const stateRef, sideRef = "refs/heads/state", OwnRefs + "lease/state"

func ledgerOf(t *testing.T, options Options) *RefStore {
	store, err := OpenRefStore(options)
	expect.OK(t, err)
	return store
}

func next(t *testing.T, from *Version, content string) *Version {
	// In a tree, "dir.txt" stands before the directory "dir", and "dir0" after it.
	made, err := from.Next(content, map[string][]byte{
		"dir/file": []byte(content), "dir.txt": {}, "dir0": {}, "gone": nil,
	})
	expect.OK(t, err)
	return made
}

// testRefStore wants a bare, empty repository.
func testRefStore(t *testing.T, r repo, options Options) {
	store := ledgerOf(t, options)
	absent, err := store.Read(t.Context(), Absent(stateRef))
	expect.OK(t, err)
	one, side := next(t, absent, "one"), next(t, Absent(sideRef), "side")
	expect.OK(t, store.Push(t.Context(), one, side))
	two := next(t, one, "two")
	expect.OK(t, store.Push(t.Context(), two))

	wantError(t, store.Push(t.Context(), next(t, one, "stale")), ErrRefused, stateRef)
	wantError(t, store.Push(t.Context(), next(t, two, "half"), next(t, Absent(sideRef), "stale")), ErrRefused, sideRef)
	// Only the server sees this one, as it does the loser of a close race.
	lock := r.write(sideRef+".lock", "")
	wantError(t, store.Push(t.Context(), next(t, two, "half"), next(t, side, "locked")), ErrRefused, sideRef)
	expect.OK(t, os.Remove(lock))

	orphan, err := side.Instead("alone", map[string][]byte{"dir0": nil})
	expect.OK(t, errors.Join(err, store.Push(t.Context(), orphan)))
	for _, want := range []*Version{two, orphan} {
		got, err := store.Read(t.Context(), Absent(want.Ref()))
		expect.OK(t, err)
		content, _ := got.File("dir/file")
		if !got.Is(want) || got.Message() != want.Message() || len(got.Names()) != len(want.Names()) ||
			string(content) != r.git("show", want.Ref()+":dir/file") {
			t.Errorf("%s has %q with %q", want.Ref(), got.Message(), got.Names())
		}
	}
	if got := r.git("log", "--format=%s", stateRef) + " " + r.git("log", "--format=%s",
		sideRef); got != "two\none alone" {
		t.Errorf("git shows %q", got)
	}
	r.git("fsck", "--strict")
}

func TestLocalRefStore(t *testing.T) {
	r := newRepo(t, "--bare")
	t.Run("without git", func(t *testing.T) {
		t.Setenv("PATH", "")
		expect.OK(t, ledgerOf(t, Options{Repo: r.dir}).Push(t.Context(), next(t, Absent("refs/heads/other"), "other")))
	})
	testRefStore(t, r, Options{Repo: r.dir})
}

func TestRefStoreOverHTTPS(t *testing.T) {
	r := newRepo(t, "--bare")
	r.git("config", "http.receivepack", "true")
	s := unstarted(r)
	s.StartTLS()
	s.intercept(func(w http.ResponseWriter, request *http.Request, _ string) bool {
		_, token, _ := request.BasicAuth()
		refused := token != "may-write" && strings.Contains(request.URL.String(), "receive-pack")
		if refused {
			http.Error(w, token+" may not push", http.StatusForbidden)
		}
		return refused
	})
	options := Options{Repo: s.address(), Token: "may-write", CAFile: s.caFile()}
	testRefStore(t, r, options)

	options.Token = "swordfish"
	err := ledgerOf(t, options).Push(t.Context(), next(t, Absent("refs/heads/other"), "other"))
	wantError(t, err, ErrRefused, "*** may not push", "a token that may write")
}

func TestRefStoreOverSSH(t *testing.T) {
	r := newRepo(t, "--bare")
	keyFile, key := newKey(t, "ed25519")
	_, hostKey := newKey(t, "ed25519")
	address := serveSSH(t, key.PublicKey(), hostKey)
	hosts := repo{t, t.TempDir()}.write("hosts", knownhosts.Line([]string{address}, hostKey.PublicKey()))
	testRefStore(t, r, Options{
		Repo: "ssh://git@" + address + r.dir, SSHKeyFiles: []string{keyFile}, KnownHostsFile: hosts,
	})
}

func TestRefStoreNeedsAtomicPushes(t *testing.T) {
	r := newRepo(t, "--bare")
	r.git("config", "http.receivepack", "true")
	r.git("config", "receive.advertiseAtomic", "false")
	wantError(t, ledgerOf(t, Options{Repo: serve(r).address()}).Push(t.Context(), next(t, Absent(stateRef), "one")),
		ErrRefused, "atomic")
}

func TestRefStoreInACheckout(t *testing.T) {
	r := newRepo(t)
	r.commit("one")
	r.git("worktree", "add", "-b", "linked", t.TempDir())
	store := ledgerOf(t, Options{Repo: r.dir})
	for _, ref := range []string{"refs/heads/main", "refs/heads/linked"} {
		current, err := store.Read(t.Context(), Absent(ref))
		expect.OK(t, err)
		wantError(t, store.Push(t.Context(), next(t, current, "two")), ErrRefused, "is checked out")
	}

	// As a push that was killed leaves it.
	long := time.Now().Add(-2 * abandoned)
	expect.OK(t, os.Chtimes(r.write(".git/"+stateRef+".lock", ""), long, long))
	expect.OK(t, store.Push(t.Context(), next(t, Absent(stateRef), "state")))
	wantHead(t, r.source(), "one")
	if status := r.git("status", "--porcelain"); status != "" {
		t.Errorf("the working tree has %q", status)
	}
}

func TestOwnRefsAreNotWatched(t *testing.T) {
	watcher := &refWatcher{dirs: layout{"/r", "/r"}, unwatched: "state"}
	for name, want := range map[string]bool{
		stateRef: false, sideRef: false, "refs/keelson": false, "refs/heads/main": true, "refs/heads/state-2": true,
	} {
		if watcher.isRef("/r/"+name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
