package statestore

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func eachTransport(t *testing.T, test func(*testing.T, *repository)) {
	for name, create := range map[string]func(*testing.T) *repository{
		"local": newRepository, "http": servedRepository,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func TestBranchKeepsAState(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *repository) {
		_, err := r.site().Read()
		wantError(t, err, state.ErrNoState, r.location())
		w := r.site().writer()
		expect.OK(t, w.PutSecret("key", []byte("swordfish")))
		addHosts(t, w, "a", "b")
		r.site().wantHosts("a b")
		expect.OK(t, errors.Join(w.Record(state.Pass{Outcome: state.Applied}), w.Checkpoint(), w.Close()))

		// A gc packs the refs and the objects.
		r.git("gc", "-q")
		w = r.site().writer()
		addHosts(t, w, "c")
		expect.OK(t, errors.Join(w.PutSecret("empty", nil), w.DeleteSecret("absent")))
		r.site().wantSecret("key", "swordfish")
		r.site().wantSecret("empty", "")

		keyless := siteAt(t, r.location())
		keyless.wantHosts("a b c")
		history, err := passesOf(keyless.Store)
		expect.OK(t, err)
		same(t, []state.Pass{{Outcome: state.Applied}}, history)
		_, err = keyless.Secret("key")
		wantError(t, err, state.ErrNoKey, "--age-identity")
		wantError(t, keyless.lockError(), state.ErrNoKey)
		wantError(t, siteAt(t, r.location(), newIdentity(t)).lockError(), state.ErrNoKey, "not for the key")

		r.git("fsck", "--strict")
		objects := r.git("cat-file", "--batch-all-objects", "--batch")
		if strings.Contains(objects, "swordfish") || strings.Contains(objects, "AGE-SECRET-KEY") {
			t.Error("an object holds a plain secret")
		}
		same(t, "refs/heads/ops/state\n"+leaseRef, r.git("for-each-ref", "--format=%(refname)"))
	})
}

func TestIdlePassMakesNoCommit(t *testing.T) {
	r := newRepository(t)
	w := r.site().writer()
	addHosts(t, w, "a")
	expect.OK(t, errors.Join(w.Record(state.Pass{Outcome: state.Applied}), w.Checkpoint(), w.Close()))
	same(t, "4", r.commits())

	s := r.site()
	w = s.writer()
	_, err := w.Load()
	expect.OK(t, errors.Join(err, w.Update("", func(*state.State) state.Change { return state.Change{} }),
		w.Note(state.Pass{Outcome: state.Unchanged}), w.Checkpoint()))
	for reader, want := range map[*site]state.Outcome{s: state.Unchanged, r.site(): state.Applied} {
		last, err := reader.LastPass()
		expect.OK(t, err)
		same(t, want, last.Outcome)
	}
	same(t, "4", r.commits())

	expect.OK(t, w.Record(state.Pass{Outcome: state.Failed}))
	last, err := s.LastPass()
	expect.OK(t, err)
	same(t, state.Failed, last.Outcome)
}

func TestANoteIsCommittedWithoutStoringTheJournalAgain(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *repository) {
		w := r.site().writer()
		addHosts(t, w, "a")
		files := r.git("rev-parse", "ops/state^{tree}")
		expect.OK(t, w.Update("begin: configure a", func(*state.State) state.Change { return state.Change{} }))
		same(t, files, r.git("rev-parse", "ops/state^{tree}"))
		same(t, "Note progress [skip ci]\n\nbegin: configure a", r.git("log", "-1", "--format=%B", "ops/state"))
		addHosts(t, w, "b")
		r.site().wantHosts("a b")
		r.git("fsck", "--strict")
	})
}

// The first change is as large as the cluster, like the one that accepts a commit.
func TestALargeEntryIsNotStoredAgainByEveryLaterOne(t *testing.T) {
	t.Parallel()
	r := newRepository(t)
	s := r.site()
	w := s.writer()
	all := map[string]*state.Host{}
	for i := range 300 {
		all[fmt.Sprint(i)] = new(worker(fmt.Sprint(i)))
	}
	expect.OK(t, w.Update("accept", func(*state.State) state.Change { return state.Change{Hosts: all} }))
	for i := range 20 {
		addHosts(t, w, fmt.Sprint("new-", i))
		same(t, encoded(t, w.Snapshot()), encoded(t, s.state()))
	}
	whole := encoded(t, r.site().state())
	same(t, encoded(t, w.Snapshot()), whole)
	same(t, "22", r.commits())
	if stored := len(r.git("cat-file", "--batch-all-objects", "--batch")); stored > 3*len(whole) {
		t.Errorf("the repository holds %d bytes for a state of %d", stored, len(whole))
	}
}

func TestUpdatesShareAPush(t *testing.T) {
	t.Parallel()
	r := servedRepository(t)
	w := r.site().writer()
	addHosts(t, w, "first")
	var updates errgroup.Group
	var queued sync.WaitGroup
	queued.Add(20)
	r.nextPush(func(response http.ResponseWriter, request *http.Request, git http.Handler) {
		for i := range 20 {
			updates.Go(func() error {
				return w.Update("add", func(*state.State) state.Change {
					defer queued.Done()
					return state.Change{Hosts: map[string]*state.Host{fmt.Sprint(i): new(worker(fmt.Sprint(i)))}}
				})
			})
		}
		queued.Wait()
		git.ServeHTTP(response, request)
	})
	addHosts(t, w, "second")
	expect.OK(t, updates.Wait())
	same(t, 22, len(r.site().state().Hosts))
	same(t, "4", r.commits())
}

func TestRequestsNeedNeitherLeaseNorKey(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *repository) {
		holder := r.site()
		w := holder.writer()
		addHosts(t, w, "a")
		var all errgroup.Group
		for range 3 {
			s := siteAt(t, r.location())
			all.Go(func() error {
				_, err := s.Submit(state.Request{Kind: state.RequestPause})
				return err
			})
		}
		addHosts(t, w, "b")
		expect.OK(t, all.Wait())
		requests, err := holder.Requests()
		expect.OK(t, err)
		same(t, 3, len(requests))
		for _, request := range append(requests, requests[0]) {
			expect.OK(t, holder.Withdraw(request.ID))
		}
		r.site().wantRequests()
		same(t, "3", r.commits())
		r.git("fsck", "--strict")
	})
}

func TestOtherBranchesAreLeftAlone(t *testing.T) {
	r := newRepository(t)
	r.put("refs/heads/ops/state", "../testdata/v1/folder/history", "Not a state")
	before, s := r.git("for-each-ref"), r.site()
	_, readErr := s.Read()
	_, submitErr := s.Submit(state.Request{Kind: state.RequestPause})
	_, recoverErr := s.Lock(LockOptions{Recover: true})
	for _, err := range []error{readErr, submitErr, recoverErr, s.lockError()} {
		wantError(t, err, nil, "is not a state")
	}
	same(t, before, r.git("for-each-ref"))
}

func TestBranchThatMovedUnderAWriter(t *testing.T) {
	t.Parallel()
	r := newRepository(t)
	w := r.site().writer()
	addHosts(t, w, "a", "b")
	r.git("update-ref", "refs/heads/ops/state", "ops/state~1")
	wantError(t, addHost(w, "c"), nil, "refs/heads/ops/state has moved")
	_, err := w.Load()
	expect.OK(t, err)
	addHosts(t, w, "d")
	r.site().wantHosts("a d")
}

func TestProtectedBranch(t *testing.T) {
	t.Parallel()
	r := servedRepository(t)
	w := r.site().writer()
	hook := filepath.Join(r.dir, "hooks", "update")
	expect.OK(t, errors.Join(os.Mkdir(filepath.Dir(hook), 0o700),
		os.WriteFile(hook, []byte("#!/bin/sh\ntest $1 != refs/heads/ops/state\n"), 0o700)))
	wantError(t, addHost(w, "a"), nil, "hook declined", "protection rule")
}

func TestBranchLocations(t *testing.T) {
	for location, want := range map[string]string{
		"git+https://ci:hush@git.example.com/infra.git#state": "git+https://git.example.com/infra.git#state",
		"git+ssh://git@git.example.com:2222/infra#ops/state":  "git+ssh://git@git.example.com:2222/infra#ops/state",
		"git+git@git.example.com:infra.git#state":             "git+git@git.example.com:infra.git#state",
		"git+file:///srv/infra.git#state":                     "git+/srv/infra.git#state",
	} {
		same(t, want, siteAt(t, location).String())
	}
	for _, location := range []string{
		"git+https://ci:hush@git.example.com/infra.git", "git+https://ci:a#hush@git.example.com/infra.git#state",
		"git+#state", "git+/srv/infra#",
		"git+/srv/infra#a..b", "git+/srv/infra#HEAD", "git+/srv/infra#refs/heads/state",
		"git+git://git.example.com/infra#state", "git@git.example.com:infra#state",
	} {
		if _, err := Open(Options{Location: location}); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", location, err)
		}
	}
}
