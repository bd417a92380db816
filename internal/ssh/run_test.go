package ssh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"keelson.dev/keelson/internal/expect"
)

func TestScriptAndInputStayApart(t *testing.T) {
	input := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(input)
	script := "secret='hunter2 é \\ !'\n" + strings.Repeat("# 'padding' é\n",
		30000) + "cat <<EOF\n$secret $ELEVATED $#\nEOF\ncat"
	for _, name := range []string{"sh", "dash", "bash", "zsh", "fish", "csh", "tcsh"} {
		shell, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			s := f.serve(&server{shell: shell})
			var out bytes.Buffer
			f.ok(f.host(s).Run(t.Context(), Command{Script: script, Stdin: bytes.NewReader(input), Stdout: &out}))
			if want := append([]byte("hunter2 é \\ ! yes 0\n"), input...); !bytes.Equal(out.Bytes(), want) {
				t.Errorf("got %d bytes that start %.30q, want %d", out.Len(), out.Bytes(), len(want))
			}
			equal(f, "sessions", len(s.commands), 1)
			equal(f, "secret on the command line", strings.Contains(s.commands[0], "hunter2"), false)
		})
	}
}

func TestCommandLineHasNothingThatShellsReadDifferently(t *testing.T) {
	for how, quotes := range map[elevation]int{alreadyRoot: 2, sudoWithoutPassword: 4, sudoWithPassword: 4} {
		line := commandLine(how, "marker", 1)
		if strings.ContainsAny(line, "\\!\n") || strings.Count(line, "'") != quotes {
			t.Errorf("not safe for csh and fish: %s", line)
		}
	}
}

func TestEnvironment(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{})
	h := f.host(s)
	equal(f, "locale and empty input", f.output(h, "printenv LC_ALL; cat"), "C\n")
	equal(f, "sbin", strings.Contains(f.output(h, "printenv PATH"), ":/usr/sbin:"), true)
	equal(f, "secret in the environment", strings.Contains(f.output(h, "env # hunter2"), "hunter2"), false)
	equal(f, "empty script", f.output(h, ""), "")
	equal(f, "trap and exec", f.output(h, "(exec echo a); trap 'echo b' EXIT"), "a\nb\n")
	f.fails(h.Run(t.Context(), Command{Script: "a\x00b"}), nil, "NUL")

	root := s.target()
	root.SSH.User = "root"
	equal(f, "sudo for root", f.output(f.pool().Host(root), `printf %s "$ELEVATED"`), "")
}

func TestProfilesStayOutOfTheOutput(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{
		profile: `printf 'welcome keelson-'; echo noise >&2; trap 'echo bye; echo bye >&2; exit 0' EXIT; `,
	}))
	equal(f, "output", f.output(h, "printf keelson-"), "keelson-")
	exit, _ := errors.AsType[*ExitError](h.Run(t.Context(), Command{Script: "echo broken >&2; exit 7"}))
	equal(f, "exit", *exit, ExitError{Status: 7, Stderr: "broken"})
}

func TestExitErrorKeepsTheEnd(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{}))
	err := h.Run(t.Context(), Command{Script: `set -e; seq 50000 >&2; printf 'the\033 cause' >&2; false; echo on >&2`})
	f.fails(err, nil, "exit status 1: …")
	equal(f, "end", strings.HasSuffix(err.Error(), "50000\nthe cause"), true)
	equal(f, "short", len(err.Error()) < 2*tailSize, true)

	// The unread input must not get in the way.
	f.fails(h.Run(t.Context(), Command{Script: "exit 255", Stdin: rand.NewChaCha8([32]byte{})}), nil, "exit status 255")
}

func TestScriptCutShortDoesNotRun(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{profile: "read -r eaten; "}))
	var out strings.Builder
	f.fails(h.Run(t.Context(), Command{Script: "exit\necho ran", Stdout: &out}), nil, "did not arrive whole")
	equal(f, "output", out.String(), "")
}

const sudoWithPrompt = `[ "$1" = -S ] || { echo 'sudo: a password is required' >&2; exit 1; }
for try in 1 2 3; do
	printf %s "$3" >&2
	read -r password || exit 1
	echo "$password" >>"$HOME/tries"
	[ "$password" = 'open sesame' ] && { shift 4; exec "$@"; }
	echo 'Sorry, try again.' >&2
done
exit 1`

func TestSudoPassword(t *testing.T) {
	for name, sudo := range map[string]string{"asked for": sudoWithPrompt, "not needed": passwordlessSudo} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.options.SudoPassword = "open sesame"
			s := f.serve(&server{sudo: sudo})
			var out strings.Builder
			f.ok(f.host(s).Run(t.Context(), Command{Script: "cat", Stdin: strings.NewReader("input"), Stdout: &out}))
			equal(f, "output", out.String(), "input")
			equal(f, "password on the command line", strings.Contains(s.commands[0], "sesame"), false)
		})
	}
}

func TestWrongSudoPasswordIsTriedOnce(t *testing.T) {
	f := newFixture(t)
	f.options.SudoPassword = "guess"
	s := f.serve(&server{sudo: sudoWithPrompt})
	h := f.host(s)
	for range 3 {
		err := f.try(h)
		f.fails(err, ErrSudo, "refused the password")
		equal(f, "password in the error", strings.Contains(err.Error(), "guess"), false)
	}
	equal(f, "tries", string(expect.Must(os.ReadFile(filepath.Join(s.bin, "tries")))), "guess\n")
}

func TestCannotBecomeRoot(t *testing.T) {
	for remedy, s := range map[string]*server{
		"NOPASSWD":         {sudo: sudoWithPrompt},
		"ops !requiretty":  {sudo: "echo 'sudo: sorry, you must have a tty to run sudo' >&2; exit 1"},
		"not in the sudoe": {sudo: "echo 'ops is not in the sudoers file.' >&2; exit 1"},
		"install sudo":     {profile: "PATH=/nonexistent; "},
	} {
		f := newFixture(t)
		f.fails(f.try(f.host(f.serve(s))), ErrSudo, remedy)
	}
}

func TestAccountWithoutShell(t *testing.T) {
	f := newFixture(t)
	for _, status := range []string{"0", "1"} {
		h := f.host(f.serve(&server{profile: "echo This account is not available.; exit " + status + "; "}))
		f.fails(f.try(h), ErrLogin, "not available", "login shell")
	}
}

func TestCancel(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{})
	h := f.host(s)
	// More than the cap: a cancelled command must give its session back.
	for range maxSessions + 2 {
		ctx, cancel := context.WithCancel(t.Context())
		done := f.hang(func(c Command) error { return h.Run(ctx, c) })
		cancel()
		f.fails(<-done, context.Canceled)
	}
	f.ok(f.try(h))
	equal(f, "logins", s.logins.Load(), 1)
}

func TestCallersStreamsFail(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{}))
	broken := errors.New("bad disk")
	f.fails(h.Run(t.Context(), Command{Script: "cat", Stdin: iotest.ErrReader(broken)}), broken)
	reader, writer := io.Pipe()
	reader.CloseWithError(broken)
	f.fails(h.Run(t.Context(), Command{Script: "seq 1000000", Stdout: writer}), broken)
	f.ok(f.try(h))
}

func TestFrameHoldsForAnySplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Near misses of the markers, which never add up to one.
	parts := []string{"m", "mark", "mark:en", "mark:begi", "\x00", "\n"}
	noise := func() (text string) {
		for range random.IntN(8) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	for range 2000 {
		body := noise()
		stream := noise() + "mark:begin" + body + "mark:end042" + noise()
		var out strings.Builder
		framed := &frame{marker: "mark", body: &out}
		for rest := stream; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 20))
			expect.Must(framed.Write([]byte(rest[:n])))
			rest = rest[n:]
		}
		if status, ok := framed.status(); out.String() != body || status != 42 || !ok {
			t.Fatalf("%q: got %q and status %d", stream, out.String(), status)
		}
	}
}

func TestSudoPasswordOfTwoLines(t *testing.T) {
	_, err := NewPool(Options{SudoPassword: "open\nsesame"})
	newFixture(t).fails(err, nil, "more than one line")
}
