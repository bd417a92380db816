package main

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"keelson.dev/keelson/spec"
)

// initDialogue is `keelson init` on a real terminal.
type initDialogue struct {
	*testing.T
	command  *exec.Cmd
	keyboard *os.File
	screen   *bufio.Reader
}

func startInit(t *testing.T, dir string, args ...string) *initDialogue {
	t.Helper()
	command := exec.CommandContext(t.Context(), "keelson", append([]string{"init"}, args...)...)
	command.Dir, command.Env = dir, []string{"HOME=" + dir}
	keyboard, err := pty.Start(command)
	if err != nil {
		t.Fatal(err)
	}
	// A question that never comes ends the program, and so the wait for it.
	deadline := time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() })
	t.Cleanup(func() { deadline.Stop(); keyboard.Close() })
	return &initDialogue{t, command, keyboard, bufio.NewReader(keyboard)}
}

func (d *initDialogue) sees(text string) {
	d.Helper()
	for shown := ""; !strings.HasSuffix(shown, text); {
		char, _, err := d.screen.ReadRune()
		if err != nil {
			d.Fatalf("want %q, but the terminal shows:\n%s", text, shown)
		}
		shown += string(char)
	}
}

func (d *initDialogue) answers(question, keys string) {
	d.Helper()
	d.sees(question)
	if _, err := d.keyboard.WriteString(keys); err != nil {
		d.Fatal(err)
	}
}

func (d *initDialogue) ends(code exitCode, text string) {
	d.Helper()
	d.sees(text)
	if err := d.command.Wait(); d.command.ProcessState.ExitCode() != int(code) {
		d.Fatalf("ended with %v, want %v", err, code)
	}
}

func firstFileIn(t *testing.T, dir string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "cluster.yaml"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(text)
}

func TestInitAsksAgainAfterEachBadAnswer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := startInit(t, dir)
	for _, turn := range [][2]string{
		{"Name of the cluster [main]: ", "my cluster"},
		{"is not a valid cluster name", "prod"},
		{"Kubernetes version [1.34.3]: ", "1.33"},
		{"has no patch number", ""},
		{"SSH user", "-ops"},
		{"is not a user name", "ops"},
		{"Addresses of the hosts", ""},
		{"a cluster needs a host", "198.51.100.11 198.51.100.11"},
		{"already used by another host", "198.51.100.11, web.example.com db=198.51.100.31:worker"},
		{"Name of 198.51.100.11 [node-1]: ", "web"},
		{"already used by another host", "cp-1"},
		{"Name of web.example.com [web]: ", ""},
		{"Roles of cp-1 [etcd,controlplane,worker]: ", "master"},
		{`"master" is not a role`, "controlplane"},
		{"Roles of web [worker]: ", ""},
		{"no host has the etcd role", "etcd, controlplane"},
		{"Roles of web [worker]: ", ""},
		{"Roles of db [worker]: ", ""},
	} {
		d.answers(turn[0], turn[1]+"\n")
	}
	d.ends(exitDone, "keelson reconcile --once")

	same := t.TempDir()
	startInit(t, same, "--name=prod", "--user=ops", "cp-1=198.51.100.11:etcd,controlplane", "web.example.com", "db=198.51.100.31").ends(exitDone, "--once")
	if asked, flagged := firstFileIn(t, dir), firstFileIn(t, same); asked != flagged || !strings.Contains(asked, "name: prod") {
		t.Errorf("the answers gave\n%s\nand the same as flags gave\n%s", asked, flagged)
	}
}

func TestInitCanBeLeft(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"Ctrl-C": "\x03", "Ctrl-D": "\x04"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			d := startInit(t, dir, "--name=prod", "--user=ops", "--kubernetes-version=1.34.3")
			d.answers("Addresses of the hosts", key)
			d.ends(exitRefused, "nothing was written")
			if text := firstFileIn(t, dir); text != "" {
				t.Errorf("it wrote\n%s", text)
			}
		})
	}
}

func TestInitReplacesAFileOnlyByAgreement(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := startInit(t, dir, "--name=prod", "--user=ops", "--kubernetes-version=1.34.3")
	d.sees("Addresses of the hosts")
	if err := os.WriteFile(filepath.Join(dir, "cluster.yaml"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.answers(": ", "a=198.51.100.11:etcd,controlplane\n")
	d.ends(exitFailed, "file exists")

	d = startInit(t, dir, "198.51.100.11")
	d.answers("Replace it? [no]: ", "perhaps\n")
	d.answers("answer yes or no", "\n")
	d.ends(exitRefused, "nothing was written")
	if text := firstFileIn(t, dir); text != "mine" {
		t.Fatalf("the file became\n%s", text)
	}

	d = startInit(t, dir, "198.51.100.11")
	d.answers("Replace it? [no]: ", "y\n")
	d.ends(exitDone, "--once")
	if text := firstFileIn(t, dir); !strings.Contains(text, "198.51.100.11") {
		t.Errorf("the file became\n%s", text)
	}
}

// FuzzInit checks that whatever is accepted reaches the cluster as it was typed.
func FuzzInit(f *testing.F) {
	f.Add("prod", "ops", "198.51.100.11 w=web.example.com:worker")
	f.Add("null", "~", "no=0x10 1e3")
	f.Add("true", "null", "null=null 010=on")
	f.Add("a\nhosts: []", `DOMAIN\ops$`, "a},{name=b")
	f.Fuzz(func(t *testing.T, name, user, hosts string) {
		file := draft{Name: name, Version: firstKubernetesVersion, User: user}
		if file.setHosts(strings.Fields(hosts)) != nil || file.check(true) != nil {
			return
		}
		text, _, _ := file.render()
		cluster, err := spec.Parse("cluster.yaml", text)
		if err != nil || cluster.Name != strings.ToLower(name) || cluster.SSH.User != user || len(cluster.Hosts) != len(file.Hosts) {
			t.Fatalf("%v; got %+v from\n%s", err, cluster, text)
		}
	})
}
