package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupParent = "keelson-lab"
)

// cgroupPath tells runc where a host's cgroup goes. On cgroup v1 that is below
// our own, so the caller's limits cover the hosts; v2 allows no children beside processes.
func cgroupPath(name string) string {
	if _, err := os.Stat(cgroupRoot + "/cgroup.controllers"); err == nil {
		return filepath.Join("/", cgroupParent, name)
	}
	return filepath.Join(cgroupParent, name)
}

// removeCgroups removes, from every hierarchy, the cgroups whose path ends in
// suffix and all below them. It waits for processes that are still dying.
func removeCgroups(ctx context.Context, suffix string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := retry(ctx, func() error {
		var errs []error
		for _, dir := range slices.Backward(findCgroups(suffix)) {
			if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
				thaw(dir)
			}
		}
		if len(errs) > 0 {
			return errs[0]
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("remove the lab's cgroups: %w; end the processes in that cgroup and run `lab clean`", err)
	}
	return nil
}

// findCgroups lists parents before their children.
func findCgroups(suffix string) []string {
	var found []string
	// The walk cannot fail: a cgroup that vanishes under it is simply left out.
	_ = filepath.WalkDir(cgroupRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path+"/", "/"+suffix+"/") {
			found = append(found, path)
		}
		return nil
	})
	return found
}

// thaw lets killed processes die, which on cgroup v1 frozen ones do not.
func thaw(dir string) {
	// Only the freezer hierarchy has this file, and the caller tries again anyway.
	if state, err := os.OpenFile(filepath.Join(dir, "freezer.state"), os.O_WRONLY, 0); err == nil {
		_, _ = state.WriteString("THAWED")
		state.Close()
	}
}
