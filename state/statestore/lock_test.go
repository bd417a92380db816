package statestore

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

const childDirectory = "KEELSON_TEST_STATE_CHILD"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDirectory); dir != "" {
		fmt.Fprintln(os.Stderr, countUntilKilled(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// countUntilKilled prints each generation once it is on disk.
func countUntilKilled(dir string) error {
	store, err := Open(Options{Location: dir})
	if err != nil {
		return err
	}
	w, err := store.Lock(LockOptions{Loop: true})
	for err == nil {
		next := w.Snapshot().Cluster.Generation + 1
		err = w.Update("count", func(*state.State) state.Change {
			return state.Change{Cluster: &state.Cluster{Generation: next}}
		})
		if err == nil {
			_, err = fmt.Println(next)
		}
		if err == nil && next%3 == 0 {
			err = w.Checkpoint()
		}
	}
	return err
}

func wantLocked(t *testing.T, err error, pid int) {
	t.Helper()
	if locked, ok := errors.AsType[*state.LockedError](err); !ok || locked.Holder.PID != pid {
		t.Fatalf("got %v, want a lock held by process %d", err, pid)
	}
}

func TestLockDiesWithItsHolder(t *testing.T) {
	s := newSite(t)
	self, err := os.Executable()
	expect.OK(t, err)
	for round := range 6 {
		child := exec.CommandContext(t.Context(), self)
		child.Env, child.Stderr = append(os.Environ(), childDirectory+"="+s.dir), os.Stderr
		output, err := child.StdoutPipe()
		expect.OK(t, err)
		expect.OK(t, child.Start())
		lines := bufio.NewScanner(output)
		for range round + 1 {
			if !lines.Scan() {
				t.Fatal("the child ended by itself")
			}
		}
		_, err = s.Lock(LockOptions{})
		wantLocked(t, err, child.Process.Pid)
		wantError(t, err, nil, "runs as a loop")

		expect.OK(t, child.Process.Kill())
		last := lines.Text()
		for lines.Scan() {
			last = lines.Text()
		}
		wantError(t, child.Wait(), nil, "killed")
		if holder, err := s.Holder(); holder != nil || err != nil {
			t.Fatalf("the dead still hold the lock: %v, %v", holder, err)
		}
		acknowledged, err := strconv.Atoi(last)
		expect.OK(t, err)
		w := s.writer()
		state, err := w.Load()
		expect.OK(t, err)
		if got := state.Cluster.Generation; got != acknowledged && got != acknowledged+1 {
			t.Fatalf("generation %d was acknowledged, and the state has %d", acknowledged, got)
		}
		expect.OK(t, w.Close())
	}
}

func TestOneOfManyGetsTheLock(t *testing.T) {
	s := newSite(t)
	winners := make(chan *Writer, 8)
	var group sync.WaitGroup
	for range cap(winners) {
		group.Go(func() {
			w, err := s.Lock(LockOptions{})
			if err == nil {
				winners <- w
			} else if _, ok := errors.AsType[*state.LockedError](err); !ok {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if len(winners) != 1 {
		t.Fatalf("%d writers have the lock", len(winners))
	}
	expect.OK(t, (<-winners).Close())
}

func TestAskingNeverBlocksLocking(t *testing.T) {
	s := newSite(t)
	done := make(chan struct{})
	var group sync.WaitGroup
	defer group.Wait()
	defer close(done)
	group.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				if _, err := s.Holder(); err != nil {
					t.Error(err)
				}
			}
		}
	})
	for range 200 {
		expect.OK(t, s.writer().Close())
	}
}

func TestDeletedLockFileNeverMakesTwoWriters(t *testing.T) {
	s := threeEntries(t)
	first := s.writer()
	expect.OK(t, os.Remove(s.path(lockFile)))
	second := s.writer()
	addHosts(t, second, "second")
	wantError(t, addHost(first, "first"), nil, "deleted or replaced")
	_, err := first.Load()
	wantLocked(t, err, os.Getpid())

	expect.OK(t, second.Close())
	_, err = first.Load()
	expect.OK(t, err)
	addHosts(t, first, "first")
	s.wantHosts("a b c first second")
}
