//go:build lab

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// asCommand makes the test binary behave as the lab command. These tests stand
// outside the lab, so that they can kill one.
const asCommand = "LAB_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func labCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	return cmd
}

// expect runs the command, and returns what it printed.
func expect(t *testing.T, code int, args ...string) string {
	t.Helper()
	cmd := labCommand(t, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("lab %q: %v, want exit %d\n%s", args, err, code, out)
	}
	return strings.TrimSpace(string(out))
}

// bringUp starts a lab with the host "a", and returns the table that it prints.
func bringUp(t *testing.T) (*exec.Cmd, map[string]string) {
	t.Helper()
	cmd := labCommand(t, "up", "a")
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	table := map[string]string{}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "The lab is up") {
			return cmd, table
		}
		key, value, _ := strings.Cut(lines.Text(), " ")
		table[key] = strings.TrimSpace(value)
	}
	t.Fatalf("lab up ended early: %v", cmd.Wait())
	return nil, nil
}

// traces lists files that exist only as long as this very lab does. They are
// its own by name, since another package's lab may start as soon as it ends.
func traces(t *testing.T, table map[string]string) []string {
	t.Helper()
	name := "trace-" + expect(t, 0, "on", "a", "cat", "/etc/machine-id")
	expect(t, 0, "on", "a", "touch", "/"+name)
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(table["ssh-key"]), "hosts/*/disk/upper", name))
	cgroups := strings.Fields(expect(t, 0, "exec", "find", "/sys/fs/cgroup", "-type", "d",
		"-path", "*/keelson-lab/*", "-prune"))
	if len(files) != 1 || len(cgroups) == 0 {
		t.Fatalf("a running lab has the files %v and the cgroups %v", files, cgroups)
	}
	return append(files, cgroups...)
}

func wantGone(t *testing.T, paths []string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("left behind: %s", path)
		}
	}
}

func TestByHand(t *testing.T) {
	cmd, table := bringUp(t)
	expect(t, 7, "exec", "sh",
		"-c", `kubectl version --client && test -d "$KEELSON_ARTIFACTS" && test -f main_test.go && exit 7`)
	expect(t, 3, "on", table["a"], "sh", "-c", "exit 3")
	if out := expect(t, 1, "on", "b", "true"); !strings.Contains(out, "a "+table["a"]) {
		t.Errorf("an unknown host gave %q, want the known ones", out)
	}
	expect(t, 1, "host", "a", "explode")

	expect(t, 0, "host", "a", "off")
	if out := expect(t, 1, "on", "a", "true"); !strings.Contains(out, "is off") {
		t.Errorf("a host that is off gave %q", out)
	}
	expect(t, 0, "host", "a", "reinstall")
	key := expect(t, 0, "on", "a", "cat", "/etc/ssh/ssh_host_ed25519_key.pub")
	if known := expect(t, 0, "exec", "sh", "-c", `cat "$KEELSON_KNOWN_HOSTS"`); known != table["a"]+" "+key {
		t.Errorf("known_hosts holds %q, want the new key %q", known, key)
	}

	left := traces(t, table)
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("lab up: %v", err)
	}
	wantGone(t, left)
}

func TestKilledRunIsCleared(t *testing.T) {
	var left []string
	for range 2 {
		cmd, table := bringUp(t)
		wantGone(t, left) // the second lab clears the first
		left = traces(t, table)
		if err := cmd.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); err == nil {
			t.Fatal("the lab outlived a kill")
		}
	}
	expect(t, 0, "clean")
	// A cgroup can go only once its processes have.
	wantGone(t, left)
}
