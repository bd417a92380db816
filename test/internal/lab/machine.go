package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// These places are the same for every cache, since cgroups are machine-wide.
const (
	machineDir = "/run/keelson-lab"
	lockFile   = machineDir + "/lock"
	pidFile    = machineDir + "/pid"
	// cacheLink points at the cache of the lab that is running, or was killed.
	cacheLink = machineDir + "/cache"

	// ControlSocket is where a lab may listen for orders. It is removed with the lab.
	ControlSocket = machineDir + "/control.sock"
)

// acquire takes a lock that dies with its holder, and says so if it must wait.
func acquire(ctx context.Context, path, holder string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		logf("waiting for %s to end (it holds %s)", holder, path)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return lock, nil
}

// takeMachine waits until no other lab runs, and clears what a killed one left.
func takeMachine(ctx context.Context) (cache, *flock.Flock, error) {
	c, err := findCache()
	if err != nil {
		return "", nil, err
	}
	lock, err := acquire(ctx, lockFile, "another lab")
	if err != nil {
		return "", nil, err
	}
	leftovers := []cache{c}
	if last, err := os.Readlink(cacheLink); err == nil && cache(last) != c {
		leftovers = append(leftovers, cache(last))
	}
	for _, left := range leftovers {
		if err := left.clearRun(ctx); err != nil {
			return "", nil, errors.Join(err, lock.Close())
		}
	}
	return c, lock, nil
}

// Clean removes what a killed lab left, once no lab runs. It keeps the cache.
func Clean(ctx context.Context) error {
	if err := checkMachine(); err != nil {
		return err
	}
	_, lock, err := takeMachine(ctx)
	if err != nil {
		return err
	}
	return lock.Close()
}

func (c cache) createRun() error {
	if err := os.Symlink(string(c), cacheLink); err != nil {
		return err
	}
	if err := os.MkdirAll(c.run("hosts"), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(c.knownHosts(), nil, 0o644); err != nil {
		return err
	}
	_, err := writeEd25519Key(c.sshKey())
	return err
}

// clearRun removes the cgroups and files of a lab that has ended. Its
// processes, mounts and links need nothing: they went with its namespaces.
func (c cache) clearRun(ctx context.Context) error {
	// First, because an empty cgroup proves that nothing writes to the disks.
	if err := removeCgroups(ctx, cgroupParent); err != nil {
		return err
	}
	for _, path := range []string{pidFile, ControlSocket, c.run(), cacheLink} {
		if err := os.RemoveAll(path); err != nil {
			return fmt.Errorf("clear the last lab: %w", err)
		}
	}
	return nil
}
