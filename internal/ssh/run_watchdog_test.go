package ssh

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/quote"
)

// lifeline is a named pipe that a script's processes inherit. It ends when the last of them does.
type lifeline struct {
	t    *testing.T
	path string
	*bufio.Reader
}

func newLifeline(t *testing.T) *lifeline {
	path := filepath.Join(t.TempDir(), "pipe")
	expect.OK(t, syscall.Mkfifo(path, 0o600))
	return &lifeline{t: t, path: path}
}

// start runs a script with the pipe as descriptor 5, and waits for a line there.
func (l *lifeline) start(ctx context.Context, h *Host, command Command) {
	command.Script = "exec 5>" + quote.Shell(l.path) + "\n" + command.Script
	go func() { _ = h.Run(ctx, command) }()
	pipe := expect.Must(os.Open(l.path))
	l.t.Cleanup(func() { _ = pipe.Close() })
	l.Reader = bufio.NewReader(pipe)
	expect.Must(l.ReadString('\n'))
}

// rest is what is written until all have ended.
func (l *lifeline) rest() string {
	l.t.Helper()
	ended := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(l)
		ended <- string(text)
	}()
	select {
	case text := <-ended:
		return text
	case <-time.After(time.Minute):
		l.t.Fatal("a process of the script lives on")
		return ""
	}
}

func TestAScriptEndsWithItsSession(t *testing.T) {
	for name, c := range map[string]struct{ script, last string }{
		"a child": {
			`exec 2>/dev/null; trap 'echo tidied >&5; exit' TERM; sh -c 'echo >&5; exec sleep 100'; sleep 100`,
			"tidied\n",
		},
		"one that ignores SIGTERM":           {`trap '' TERM; echo >&5; sleep 100`, ""},
		"an orphan in a session of its own":  {`(setsid sh -c 'echo >&5; exec sleep 100' &); sleep 100`, ""},
		"one without its environment":        {`env -i sh -c 'echo >&5; exec sleep 100'`, ""},
		"the child of one that SIGPIPE ends": {`sleep 100 >/dev/null 2>&1 & echo >&5; yes`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			h := f.host(f.serve(&server{}))
			line := newLifeline(t)
			ctx, cancel := context.WithCancel(t.Context())
			line.start(ctx, h, Command{Script: c.script})
			cancel()
			equal(f, "last words", line.rest(), c.last)
		})
	}
}

func TestALostConnectionEndsItsScriptAndNoOther(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{})
	lost, kept := newLifeline(t), newLifeline(t)
	input, feed := io.Pipe()
	kept.start(t.Context(), f.host(s), Command{Script: "echo >&5; cat >&5", Stdin: input})
	h := f.pool().Host(s.target())
	lost.start(t.Context(), h, Command{Script: "echo >&5; sleep 100"})
	h.Disconnect()
	lost.rest()
	expect.Must(io.Copy(feed, strings.NewReader("alive")))
	f.ok(feed.Close())
	equal(f, "the other script", kept.rest(), "alive")
}

func TestGraceLetsAScriptFinishAndStillEndsIt(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{}))
	interactive := newLifeline(t)
	control := newLifeline(t)
	endless := newLifeline(t)
	input := filepath.Join(t.TempDir(), "input")
	f.ok(syscall.Mkfifo(input, 0o600))
	interactive.start(t.Context(), h, Command{
		Script: "exec 6<>" + quote.Shell(input) + "; echo >&5; head -n 1 <&6 >&5", Grace: time.Minute,
	})
	control.start(t.Context(), h, Command{Script: "echo >&5; sleep 100"})
	endless.start(t.Context(), h, Command{Script: "echo >&5; sleep 100", Grace: time.Second})
	h.Disconnect()
	control.rest()
	endless.rest()
	feed, err := os.OpenFile(input, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	f.ok(err)
	defer feed.Close()
	expect.Must(feed.WriteString("finished\n"))
	equal(f, "the script with grace", interactive.rest(), "finished\n")
}

func TestWhatAFinishedScriptLeavesIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{}))
	pid := strings.TrimSpace(f.output(h, "sleep 100 >/dev/null 2>&1 & echo $!"))
	equal(f, "it lives", f.output(h, "kill "+pid+" && echo yes"), "yes\n")
}
