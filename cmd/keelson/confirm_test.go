package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/ptytest"
)

// dialogue is the program on a real terminal.
type dialogue struct {
	*testing.T
	command  *exec.Cmd
	keyboard ptytest.Terminal
	screen   *bufio.Reader
}

func startDialogue(t *testing.T, dir string, args ...string) *dialogue {
	t.Helper()
	command := exec.CommandContext(t.Context(), "keelson", args...)
	command.Dir, command.Env = dir, []string{"HOME=" + dir}
	keyboard, err := ptytest.Start(command)
	if err != nil {
		t.Fatal(err)
	}
	// A question that never comes ends the program, and so the wait for it.
	deadline := time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() })
	t.Cleanup(func() { deadline.Stop(); keyboard.Close() })
	return &dialogue{t, command, keyboard, bufio.NewReader(keyboard)}
}

func (d *dialogue) sees(text string) {
	d.Helper()
	for shown := ""; !strings.HasSuffix(shown, text); {
		char, _, err := d.screen.ReadRune()
		if err != nil {
			d.Fatalf("want %q, but the terminal shows:\n%s", text, shown)
		}
		shown += string(char)
	}
}

func (d *dialogue) answers(question, keys string) {
	d.Helper()
	d.sees(question)
	if err := d.keyboard.Type(keys); err != nil {
		d.Fatal(err)
	}
}

func (d *dialogue) ends(code exitCode, text string) {
	d.Helper()
	d.sees(text)
	if err := d.command.Wait(); d.command.ProcessState.ExitCode() != int(code) {
		d.Fatalf("ended with %v, want %v", err, code)
	}
}

func TestAConfirmationTakesOnlyTheWordThatItAsksFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../state/testdata/v1")); err != nil {
		t.Fatal(err)
	}
	const declined = "nothing was changed"
	for keys, want := range map[string]struct {
		code exitCode
		text string
	}{
		"\x03": {exitRefused, declined}, "\x04": {exitRefused, declined}, "y\n": {exitRefused, declined},
		"yes\n": {exitFailed, "absent.age: no such file"},
	} {
		d := startDialogue(t, dir, "state", "recover", "absent.age", "--state", "folder",
			"--age-identity", "identity.txt")
		d.answers(`Type "yes" to go on: `, keys)
		d.ends(want.code, want.text)
	}
}
