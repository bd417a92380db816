package statestore

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestUpdatesOutliveTheWriter(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	store, err := Open(Options{Location: dir})
	expect.OK(t, err)
	w, err := store.Lock(LockOptions{})
	expect.OK(t, err)
	empty, err := w.Load()
	wantError(t, err, state.ErrNoState)
	if len(empty.Hosts) != 0 {
		t.Errorf("a new state has hosts: %v", empty.Hosts)
	}
	addHosts(t, w, "a")
	expect.OK(t, w.Checkpoint())
	addHosts(t, w, "b")
	expect.OK(t, w.Close())
	expect.OK(t, w.Close())
	wantError(t, addHost(w, "c"), fs.ErrClosed)
	wantError(t, w.PutSecret("key", nil), fs.ErrClosed)
	_, err = w.Load()
	wantError(t, err, fs.ErrClosed)

	state, err := store.Read()
	expect.OK(t, err)
	if hostNames(state) != "a b" || state.Sequence != 2 {
		t.Errorf("got %+v", state)
	}
}

func TestDiskAlwaysEqualsMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := newSite(t)
	w := s.writer()
	addHosts(t, w, "0")
	update := func(change state.Change) {
		expect.OK(t, w.Update("step", func(*state.State) state.Change { return change }))
	}
	for step := range 400 {
		name := fmt.Sprint(random.IntN(5))
		switch random.IntN(8) {
		case 0:
			addHosts(t, w, name)
		case 1:
			update(state.Change{Hosts: map[string]*state.Host{name: nil}})
		case 2:
			update(state.Change{Cluster: &state.Cluster{ID: "id", Phase: state.Running, Generation: step}})
		case 3:
			update(state.Change{Objects: &[]state.Object{{Addon: name}}})
		case 4:
			update(state.Change{Objects: new([]state.Object)})
		case 5:
			update(state.Change{})
		case 6:
			expect.OK(t, w.Checkpoint())
		case 7:
			expect.OK(t, w.Close())
			w = s.writer()
		}
		if disk, memory := encoded(t, s.state()), encoded(t, w.Snapshot()); disk != memory {
			t.Fatalf("step %d: the disk has\n%s\nand the writer\n%s", step, disk, memory)
		}
	}
}

func TestAcceptedSpecComesBackEqual(t *testing.T) {
	files, err := filepath.Glob("../../examples/*/cluster.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		expect.OK(t, err)
		cluster, err := spec.Parse(file, data)
		expect.OK(t, err)
		s := newSite(t)
		w := s.writer()
		expect.OK(t, w.Update("accept", func(*state.State) state.Change {
			return state.Change{Accepted: &state.Revision{Spec: cluster}}
		}))
		for _, from := range []string{journalFile, stateFile} {
			if got := s.state().Accepted.Spec; !reflect.DeepEqual(got, cluster) {
				t.Errorf("%s from %s:\n got %+v\nwant %+v", file, from, got, cluster)
			}
			expect.OK(t, w.Checkpoint())
		}
	}
}

func TestIdleWriterWritesNothing(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	addHosts(t, w, "a")
	expect.OK(t, w.Checkpoint())
	s.disk.before = func(call, path string) error { return fmt.Errorf("unexpected %s of %s", call, path) }
	_, err := w.Load()
	expect.OK(t, err)
	expect.OK(t, w.Update("", func(*state.State) state.Change { return state.Change{} }))
	expect.OK(t, w.Checkpoint())
}

func TestUnsoundChangeIsRefusedAlone(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	for words, change := range map[string]state.Change{
		"is named":       {Hosts: map[string]*state.Host{"a": new(worker("b"))}},
		"unknown role":   {Hosts: map[string]*state.Host{"a": new(worker("a").With("cook", state.Active))}},
		"unknown status": {Hosts: map[string]*state.Host{"a": new(worker("a").With("etcd", "asleep"))}},
		"has no ID":      {Cluster: &state.Cluster{Phase: state.Running}},
		"has no spec":    {Accepted: &state.Revision{}},
	} {
		wantError(t, w.Update("bad", func(*state.State) state.Change { return change }), nil, words)
	}
	addHosts(t, w, "c")
	s.wantHosts("c")
}

func TestWaitingUpdatesShareOneWrite(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	addHosts(t, w, "a")
	const others = 20
	writes := 0
	busy := make(chan struct{})
	edited := make(chan struct{}, others)
	s.disk.before = func(call, _ string) error {
		if call == "write" {
			writes++
			if writes == 1 {
				close(busy)
				for range others {
					<-edited
				}
			}
		}
		return nil
	}
	var group errgroup.Group
	group.Go(func() error { return addHost(w, "b") })
	<-busy
	if got := hostNames(w.Snapshot()); got != "a" {
		t.Errorf("a change that is not on disk shows: %q", got)
	}
	for range others {
		group.Go(func() error {
			return w.Update("count", func(current *state.State) state.Change {
				edited <- struct{}{}
				return state.Change{Cluster: &state.Cluster{Generation: current.Cluster.Generation + 1}}
			})
		})
	}
	expect.OK(t, group.Wait())
	if got := s.state().Cluster.Generation; got != others || writes != 2 {
		t.Errorf("%d updates counted in %d writes, want %d in 2", got, writes, others)
	}
}

func TestAnUpdateThatIsOnDiskWaitsForNoLaterWrite(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	// The test is the update that writes the batch, and then the one that writes the next.
	w.writing.take()
	defer w.writing.give()
	edited, result := make(chan struct{}), make(chan error, 1)
	go func() {
		result <- w.Update("add", func(*state.State) state.Change {
			close(edited)
			return state.Change{Hosts: map[string]*state.Host{"a": new(worker("a"))}}
		})
	}()
	<-edited
	w.flush()
	select {
	case err := <-result:
		expect.OK(t, err)
	case <-time.After(patience):
		t.Fatal("the update still waits")
	}
	s.wantHosts("a")
}

func TestReaderBesideWriterNeverGoesBack(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	addHosts(t, w, "first")
	const total = 300
	var group errgroup.Group
	group.Go(func() error {
		for seen := 0; seen < total; {
			state, err := s.Read()
			if err != nil {
				return err
			}
			if len(state.Hosts) < seen || uint64(len(state.Hosts)) != state.Sequence {
				return fmt.Errorf("%d hosts at entry %d, after %d", len(state.Hosts), state.Sequence, seen)
			}
			seen = len(state.Hosts)
		}
		return nil
	})
	for i := 1; i < total; i++ {
		addHosts(t, w, fmt.Sprint(i))
		if i%3 == 0 {
			expect.OK(t, w.Checkpoint())
		}
	}
	expect.OK(t, group.Wait())
}

func TestSecrets(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	expect.OK(t, w.PutSecret("ca.key", []byte("old")))
	expect.OK(t, os.Chmod(s.path(secretsDir), 0o755))
	expect.OK(t, w.PutSecret("ca.key", []byte("hush")))
	if got, err := s.Secret("ca.key"); string(got) != "hush" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for name, want := range map[string]fs.FileMode{
		".": 0o700, secretsDir: 0o700, "secrets/ca.key": 0o600, stateFile: 0o600,
	} {
		if info, err := os.Stat(s.path(name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v, want mode %v", name, info, err, want)
		}
	}
	for _, name := range []string{"", "../state.json", "a/b", ".hidden", strings.Repeat("a", 300)} {
		wantError(t, w.PutSecret(name, nil), nil, "cannot name a secret")
		wantError(t, w.DeleteSecret(name), nil, "cannot name a secret")
		_, err := s.Secret(name)
		wantError(t, err, nil, "cannot name a secret")
	}
	expect.OK(t, w.DeleteSecret("ca.key"))
	expect.OK(t, w.DeleteSecret("ca.key"))
	_, err := s.Secret("ca.key")
	wantError(t, err, fs.ErrNotExist)
}
