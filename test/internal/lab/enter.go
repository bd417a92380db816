package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"
)

// labelFile, in a host's directory, holds its name and address for other processes.
const labelFile = "label"

func (h *Host) writeLabel() error {
	return os.WriteFile(h.path(labelFile), []byte(h.Name+" "+h.Address.String()), 0o600)
}

// Exec runs a command, on this process's terminal, in the namespaces of the lab
// that another process is running, and returns its exit code. The environment
// points Keelson at the lab. The calling goroutine stays in those namespaces,
// so only a command's main should call this.
func Exec(name string, args ...string) (int, error) {
	c, err := enter()
	if err != nil {
		return 0, err
	}
	// Set here rather than on the child, so that name is looked up in the new PATH.
	for key, value := range map[string]string{
		"KEELSON_SSH_KEY":     c.sshKey(),
		"KEELSON_KNOWN_HOSTS": c.knownHosts(),
		"KEELSON_ARTIFACTS":   c.artifacts(),
		"PATH":                c.clients() + ":" + os.Getenv("PATH"),
		cacheVariable:         string(c),
		stageVariable:         stageInside,
	} {
		if err := os.Setenv(key, value); err != nil {
			return 0, err
		}
	}
	return runToEnd(name, args...)
}

// ExecOn is like [Exec], but runs the command as root on the host with the
// given name or address.
func ExecOn(host string, command ...string) (int, error) {
	c, err := enter()
	if err != nil {
		return 0, err
	}
	id, err := c.findHost(host)
	if err != nil {
		return 0, err
	}
	if _, err := os.Stat(c.run("runc", id)); err != nil {
		return 0, fmt.Errorf("host %s is off: power it on first", host)
	}
	args := []string{"--root", c.run("runc"), "exec"}
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		args = append(args, "--tty", "--env", "TERM=xterm")
	}
	return runToEnd("runc", append(append(args, id), command...)...)
}

func runToEnd(name string, args ...string) (int, error) {
	cmd := foreground(name, args...)
	stopRelay, err := startRelayed(cmd)
	if err != nil {
		return 0, err
	}
	defer stopRelay()
	return waitForCode(cmd)
}

// enter joins the running lab, unless this process was started inside it.
func enter() (cache, error) {
	if err := checkMachine(); err != nil {
		return "", err
	}
	if os.Getenv(stageVariable) == stageInside {
		return findCache()
	}
	pid, running := runningLab()
	if !running {
		return "", errors.New("no lab is running: start one with `lab up NAME...`")
	}
	dir, err := os.Readlink(cacheLink)
	if err != nil {
		return "", err
	}
	return cache(dir), joinNamespaces(pid)
}

// runningLab finds the lab's first process. The ID that a killed lab left may
// have passed to another program, so the environment is checked too.
func runningLab() (pid int, running bool) {
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, false
	}
	if pid, err = strconv.Atoi(string(text)); err != nil {
		return 0, false
	}
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return pid, err == nil && slices.Contains(strings.Split(string(environ), "\x00"), stageVariable+"="+stageInit)
}

// findHost returns the container of the one host with a name or address.
func (c cache) findHost(wanted string) (string, error) {
	entries, err := os.ReadDir(c.run("hosts"))
	if err != nil {
		return "", err
	}
	var ids, all []string
	for _, entry := range entries {
		label, err := os.ReadFile(filepath.Join(c.run("hosts"), entry.Name(), labelFile))
		if err != nil {
			continue // destroyed, or only an address
		}
		all = append(all, string(label))
		if slices.Contains(strings.Fields(string(label)), wanted) {
			ids = append(ids, entry.Name())
		}
	}
	if len(ids) != 1 {
		return "", fmt.Errorf("%d hosts match %q: give one name or address from: %s",
			len(ids), wanted, strings.Join(all, ", "))
	}
	return ids[0], nil
}
