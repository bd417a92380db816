//go:build lab

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/ptytest"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const checkout = "../.."

// TestQuickStart types the README's quick start into a shell on a terminal, as a user with an empty home directory.
// KEELSON_RECORDING=FILE keeps what the terminal got, for the README's picture.
func TestQuickStart(t *testing.T) {
	names := []string{"node-1", "node-2", "node-3"}
	c := drive.New(t, names...)
	var script strings.Builder
	for _, command := range quickStart(c, names) {
		fmt.Fprintf(&script, "echo %s\n%s\n", quote.Shell("$ "+command), command)
	}
	home := t.TempDir()
	shell := exec.CommandContext(t.Context(), "bash", "-e", "-c", script.String())
	shell.Dir, shell.Env = checkout, newcomer(c, home)
	screen, err := sayYes(shell)
	if file := os.Getenv("KEELSON_RECORDING"); file != "" {
		c.Must(os.WriteFile(file, []byte(screen), 0o600))
	}
	if err != nil {
		t.Fatalf("%v:\n%s", err, screen)
	}

	equal(t, "the number of questions", strings.Count(screen, question), 2)
	last := screen[strings.LastIndex(screen, "\n$ "):]
	for _, name := range names {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(c.Machines[name].HostKey()))
		c.Must(err)
		contains(t, screen, name+" is trusted with the key "+ssh.FingerprintSHA256(key))
		if !regexp.MustCompile(`\n` + name + ` +Ready `).MatchString(last) {
			t.Errorf("the last command does not show %s as Ready:%s", name, last)
		}
	}
}

// quickStart gives the section's commands, with the machines' addresses in place of 198.51.100.11 and up.
func quickStart(c *drive.Cluster, machines []string) (commands []string) {
	readme, err := os.ReadFile(filepath.Join(checkout, "README.md"))
	c.Must(err)
	_, section, _ := strings.Cut(string(readme), "\n## Quick start\n")
	section, _, _ = strings.Cut(section, "\n## ")
	addresses := map[string]string{}
	for i, name := range machines {
		addresses[fmt.Sprint("198.51.100.", 11+i)] = c.Machines[name].Address.String()
	}
	address, comment := regexp.MustCompile(`\d+(\.\d+){3}`), regexp.MustCompile(` +# .*`)
	for _, block := range regexp.MustCompile("(?s)```\\w*\n(.*?)\n```").FindAllStringSubmatch(section, -1) {
		text := address.ReplaceAllStringFunc(comment.ReplaceAllString(block[1], ""), func(example string) string {
			if addresses[example] == "" {
				c.Fatalf("no lab host stands for %s", example)
			}
			return addresses[example]
		})
		commands = append(commands, strings.Split(text, "\n")...)
	}
	if len(commands) == 0 {
		c.Fatalf("the README has no quick start")
	}
	return commands
}

// newcomer is the environment of someone who has Go, git, kubectl and a key for the hosts.
func newcomer(c *drive.Cluster, home string) []string {
	// The lab has no way out, so Go keeps its modules and its cache.
	settings, err := exec.CommandContext(c.Context(), "go", "env", "GOROOT", "GOMODCACHE", "GOCACHE").Output()
	c.Must(err)
	directories := strings.Split(string(settings), "\n")
	return append(drive.BuildVariables(), c.RaceVariable(),
		"HOME="+home, "TERM=xterm", "PATH="+strings.Join([]string{
			filepath.Join(directories[0], "bin"), filepath.Dir(c.Lab.Kubectl()), os.Getenv("PATH"),
		}, ":"),
		"GOMODCACHE="+directories[1], "GOCACHE="+directories[2],
		"GIT_AUTHOR_NAME=Lab", "GIT_AUTHOR_EMAIL=lab@example.com", "GIT_COMMITTER_NAME=Lab",
		"GIT_COMMITTER_EMAIL=lab@example.com",
		"KEELSON_SSH_KEY="+c.Lab.SSHKey(), "KEELSON_ARTIFACTS="+artifactsWithDefaultEtcd(c),
		// The lab has no build of the release that init would write.
		"KEELSON_KUBERNETES_VERSION="+lab.KubernetesVersion,
	)
}

const question = `Type "yes" to go on: `

// sayYes runs a command on a terminal, agrees whenever Keelson asks, and returns all that was written there.
func sayYes(command *exec.Cmd) (string, error) {
	terminal, err := ptytest.Start(command)
	if err != nil {
		return "", err
	}
	defer terminal.Close()
	var screen []byte
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		n, err = terminal.Read(chunk)
		screen = append(screen, chunk[:n]...)
		if err == nil && bytes.HasSuffix(screen, []byte(question)) {
			err = terminal.Type("yes\n")
		}
	}
	return string(screen), command.Wait()
}
