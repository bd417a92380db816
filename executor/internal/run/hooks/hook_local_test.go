package hooks

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

func TestALocalHooksOutputAndStatus(t *testing.T) {
	for text, want := range map[string][2]string{
		"#!/bin/sh\necho out; echo err >&2":     {"out\nerr\n", "<nil>"},
		"#!/bin/sh\necho before; exit 3":        {"before\n", "it ended with status 3"},
		"#! /bin/sh  -e \nfalse; echo after":    {"", "it ended with status 1"},
		"#!/usr/bin/env sh\ncat; echo no input": {"no input\n", "<nil>"},
		"#!/bin/sh\nkill -KILL $$":              {"", "signal: killed"},
	} {
		output, err := runLocally(t.Context(), text, nil, patience)
		expect.Same(t, want, [2]string{output, fmt.Sprint(err)})
	}
	_, err := runLocally(t.Context(), "#!/no/such/shell\n", nil, patience)
	expect.Error(t, err, "/no/such/shell")
}

func TestALocalHookInheritsAllButKeelsonsVariables(t *testing.T) {
	for _, name := range []string{"KEELSON_SECRET_A", "KEELSON_GIT_TOKEN", "KEELSON_HOST", "PLAIN", "SITE"} {
		t.Setenv(name, "inherited")
	}
	const text = "#!/bin/sh\necho ${KEELSON_SECRET_A-unset} ${KEELSON_GIT_TOKEN-unset} $KEELSON_HOST $PLAIN $SITE"
	expect.Same(t, "unset unset given inherited given\n",
		expect.Must(runLocally(t.Context(), text, []string{"KEELSON_HOST=given", "SITE=given"}, patience)))
}

func TestOnlyTheEndOfALocalHooksOutputIsKept(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	output := expect.Must(runLocally(t.Context(), "#!/bin/sh\nseq 100000", nil, patience))
	expect.Same(t, 4*keptOutput, len(output))
	expect.Same(t, true, strings.HasSuffix(output, "\n99999\n100000\n"))
	expect.Same(t, 0, len(expect.Must(os.ReadDir(temporary))))
}

func TestALocalHookEndsAtItsTimeout(t *testing.T) {
	start := time.Now()
	_, err := runLocally(t.Context(), "#!/bin/sh\nsleep 120", nil, 50*time.Millisecond)
	expect.Error(t, err, "it ran past its timeout of 50ms")
	expect.Same(t, true, time.Since(start) < patience)
}

func namedPipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	expect.Same(t, nil, syscall.Mkfifo(path, 0o600))
	return path
}

func TestALocalHookThatIsCutOffTakesItsChildrenAlong(t *testing.T) {
	path := namedPipe(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	childEnded := make(chan struct{})
	go func() {
		pipe := expect.Must(os.Open(path))
		defer pipe.Close()
		expect.Must(bufio.NewReader(pipe).ReadString('\n'))
		cancel()
		// The pipe ends when its last writer does.
		expect.Must(io.ReadAll(pipe))
		close(childEnded)
	}()
	_, err := runLocally(ctx, "#!/bin/sh\n(echo ready; sleep 120) >\"$PIPE\" &\nwait",
		[]string{"PIPE=" + path}, patience)
	expect.Error(t, err, "killed")
	select {
	case <-childEnded:
	case <-time.After(patience):
		t.Error("the child lives on")
	}
}

func TestWhatALocalHookLeavesRunningIsNotWaitedFor(t *testing.T) {
	path := namedPipe(t)
	expect.Same(t, "left\n", expect.Must(runLocally(t.Context(), "#!/bin/sh\ncat \"$PIPE\" &\necho left",
		[]string{"PIPE=" + path}, patience)))
	// This ends the cat.
	expect.Same(t, nil, os.WriteFile(path, nil, 0o600))
}

// heldPipe opens a named pipe, and waits for a line from those who hold its other end.
func heldPipe(t *testing.T, path string) *os.File {
	pipe := expect.Must(os.Open(path))
	t.Cleanup(func() { _ = pipe.Close() })
	expect.Must(pipe.Read(make([]byte, 1)))
	return pipe
}

// wantEnded fails unless the pipe's last writer ends in time.
func wantEnded(t *testing.T, pipe *os.File, within time.Duration) {
	t.Helper()
	expect.OK(t, pipe.SetReadDeadline(time.Now().Add(within)))
	if _, err := io.ReadAll(pipe); err != nil {
		t.Errorf("a process of the hook lives on: %v", err)
	}
}

// stubbornHook has children that ignore SIGTERM, leave its group, lose their parent and clear their environment.
const stubbornHook = `#!/bin/sh
exec 5>"$PIPE"
trap '' TERM
(env -i sleep 120 &)
(timeout 120 sleep 120 &)
env -i timeout 120 sh -c 'echo >&5; exec sleep 120' &
wait
`

// keelsonWithHook starts the calling test again, as a process that stands in for Keelson and runs stubbornHook.
func keelsonWithHook(t *testing.T, timeout time.Duration) (keelson *exec.Cmd, pipe *os.File) {
	if path := os.Getenv("HOOK_PIPE"); path != "" {
		_, _ = runLocally(t.Context(), stubbornHook, []string{"PIPE=" + path}, timeout)
		os.Exit(1)
	}
	t.Setenv("TMPDIR", t.TempDir())
	path := namedPipe(t)
	keelson = exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	keelson.Env = append(os.Environ(), "HOOK_PIPE="+path)
	expect.OK(t, keelson.Start())
	t.Cleanup(func() { _ = keelson.Wait() })
	return keelson, heldPipe(t, path)
}

func TestALocalHookEndsWithAKilledKeelsonAndBeforeItsNextCopy(t *testing.T) {
	keelson, pipe := keelsonWithHook(t, time.Hour)
	expect.OK(t, keelson.Process.Kill())
	// Without a writer, reading the pipe ends at once. With one, it fails.
	const next = "#!/bin/sh\ndd if=\"$PIPE\" iflag=nonblock >/dev/null 2>&1 && echo alone"
	expect.Same(t, "alone\n", expect.Must(runLocally(t.Context(), next, []string{"PIPE=" + pipe.Name()}, patience)))
	expect.Same(t, 0, len(expect.Must(filepath.Glob(os.TempDir()+"/keelson-hook-*"))))
}

func TestALocalHookEndsAtItsTimeoutWhileKeelsonIsSuspended(t *testing.T) {
	keelson, pipe := keelsonWithHook(t, 2*time.Second)
	expect.OK(t, keelson.Process.Signal(syscall.SIGSTOP))
	wantEnded(t, pipe, patience)
}

func TestALocalHookThatFailsLeavesNothingRunning(t *testing.T) {
	path := namedPipe(t)
	pipe := expect.Must(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	defer pipe.Close()
	_, err := runLocally(t.Context(), "#!/bin/sh\nexec 5>\"$PIPE\"\ntimeout 120 sleep 120 &\nexit 3",
		[]string{"PIPE=" + path}, patience)
	expect.Error(t, err, "status 3")
	wantEnded(t, pipe, patience)
}
