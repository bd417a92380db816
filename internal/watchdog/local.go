package watchdog

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const lockInterval = 20 * time.Millisecond

// Workspace is the temporary directory of one run of a local program. The run and its
// watchdog hold a lock on it, by which a later run knows that they have not ended.
type Workspace struct {
	Dir  string
	lock *os.File
}

// NewWorkspace first waits until no earlier run with this key is left, also of another process.
func NewWorkspace(ctx context.Context, key string) (*Workspace, error) {
	digest := sha256.Sum256([]byte(key))
	prefix := fmt.Sprintf("keelson-hook-%x-", digest[:8])
	// A directory that cannot be listed may still be written to.
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !isOwnDirectory(entry) {
			continue
		}
		earlier := filepath.Join(os.TempDir(), entry.Name())
		lock, err := lockDirectory(ctx, earlier)
		if err == nil {
			lock.Close()
		} else if !errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("an earlier run has not ended (%w); end the processes that have %s open",
				err, earlier)
		}
	}
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return nil, err
	}
	lock, err := lockDirectory(ctx, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &Workspace{Dir: dir, lock: lock}, nil
}

// isOwnDirectory keeps other users of a shared directory from holding a run up.
func isOwnDirectory(entry os.DirEntry) bool {
	info, err := entry.Info()
	if err != nil || !info.IsDir() {
		return false
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && int(stat.Uid) == os.Geteuid()
}

func lockDirectory(ctx context.Context, dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	ticker := time.NewTicker(lockInterval)
	defer ticker.Stop()
	// Any other error means a file system without such locks, where the watchdog has to do alone.
	for errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			file.Close()
			return nil, ctx.Err()
		}
	}
	return file, nil
}

// Close deletes the directory.
func (w *Workspace) Close() {
	// What a program that succeeded has left running shares the lock.
	_ = syscall.Flock(int(w.lock.Fd()), syscall.LOCK_UN)
	w.lock.Close()
	os.RemoveAll(w.Dir)
}

// Run runs a command of exec.CommandContext. Unless that succeeds, all that it has
// started is killed before Run returns. If this process is killed, or is suspended
// for longer than limit, the watchdog kills it all and deletes the directory.
func (w *Workspace) Run(command *exec.Cmd, limit time.Duration) error {
	token := rand.Text()
	watchdog, input, err := w.startWatchdog(token, limit)
	if err != nil {
		return fmt.Errorf("start its watchdog: %w", err)
	}
	defer func() {
		input.Close()
		// Its status says nothing about the command.
		_ = watchdog.Wait()
	}()
	command.Env = append(command.Environ(), variable+"="+token)
	command.ExtraFiles = []*os.File{w.lock}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error {
		// The watchdog goes first, since it traces children by parents that still live.
		input.Close()
		_ = watchdog.Wait()
		// This is for a watchdog that someone has killed. The command's own status tells the rest.
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		return nil
	}
	if err := command.Start(); err != nil {
		return err
	}
	// A watchdog that has gone cannot be told.
	_, _ = fmt.Fprintln(input, command.Process.Pid)
	if err := command.Wait(); err != nil {
		return err
	}
	// What a command that succeeded leaves running is meant to run.
	_ = syscall.Kill(-watchdog.Process.Pid, syscall.SIGKILL)
	return nil
}

// startWatchdog gives it a group of its own, out of reach of a signal for Keelson's group or the command's.
func (w *Workspace) startWatchdog(token string, limit time.Duration) (*exec.Cmd, io.WriteCloser, error) {
	// It has to outlive every context. The second is for Keelson to act first.
	watchdog := exec.CommandContext(context.Background(), "/bin/sh", "-c", processesScript+localScript,
		"watchdog", token, strconv.Itoa(seconds(limit)+1), w.Dir)
	watchdog.Env = []string{"LC_ALL=C", "PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	watchdog.ExtraFiles = []*os.File{w.lock}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	return watchdog, input, err
}
