package snapshot

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

const (
	childFate = "SNAPSHOT_TEST_FATE"
	childDir  = "SNAPSHOT_TEST_DIR"
)

func TestMain(m *testing.M) {
	if fate := os.Getenv(childFate); fate != "" {
		fmt.Print(saveAndSuffer(fate))
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func child(t *testing.T, s *Store, fate string) (string, error) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), childFate+"="+fate, childDir+"="+string(s.local))
	said, err := cmd.Output()
	return string(said), err
}

func TestKilledSave(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	_, err := child(t, s, "kill")
	wantError(t, err, nil, "killed")
	wantFiles(t, s, stagingName)
	wantList(t, s)
	save(t, s, "a", 1)
	wantFiles(t, s, "a.db", "a.json", "a.keys.age")
}

// A limit on file size stands in for a full disk, which only root can make.
func TestDiskRefusesTheWrite(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	said, err := child(t, s, "limit")
	expect.OK(t, err)
	if !strings.Contains(said, syscall.EFBIG.Error()) {
		t.Errorf("got %q, want the disk's error", said)
	}
	wantFiles(t, s)
	wantError(t, diskFailure(syscall.ENOSPC), syscall.ENOSPC, "free some space")
}

func saveAndSuffer(fate string) error {
	s, err := Open(Options{Dir: os.Getenv(childDir)})
	if err != nil {
		return err
	}
	data := etcdSnapshot(strings.Repeat("a", 8192))
	_, err = s.Save(context.Background(), described("a", 1), nil, func(w io.Writer) error {
		_, _ = w.Write(data[:4096])
		if fate == "kill" {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 5000, Max: 5000}); err != nil {
			return err
		}
		_, _ = w.Write(data[4096:]) // Save must notice even if the caller does not
		return nil
	})
	return err
}
