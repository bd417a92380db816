package executor

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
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
	wantError(t, err, "/no/such/shell")
}

func TestALocalHookInheritsAllButKeelsonsVariables(t *testing.T) {
	for _, name := range []string{"KEELSON_SECRET_A", "KEELSON_GIT_TOKEN", "KEELSON_HOST", "PLAIN", "SITE"} {
		t.Setenv(name, "inherited")
	}
	const text = "#!/bin/sh\necho ${KEELSON_SECRET_A-unset} ${KEELSON_GIT_TOKEN-unset} $KEELSON_HOST $PLAIN $SITE"
	expect.Same(t, "unset unset given inherited given\n", expect.Must(runLocally(t.Context(), text, []string{"KEELSON_HOST=given", "SITE=given"}, patience)))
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
	wantError(t, err, "it ran past its timeout of 50ms")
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
	_, err := runLocally(ctx, "#!/bin/sh\n(echo ready; sleep 120) >\"$PIPE\" &\nwait", []string{"PIPE=" + path}, patience)
	wantError(t, err, "killed")
	select {
	case <-childEnded:
	case <-time.After(patience):
		t.Error("the child lives on")
	}
}

func TestWhatALocalHookLeavesRunningIsNotWaitedFor(t *testing.T) {
	path := namedPipe(t)
	expect.Same(t, "left\n", expect.Must(runLocally(t.Context(), "#!/bin/sh\ncat \"$PIPE\" &\necho left", []string{"PIPE=" + path}, patience)))
	// This ends the cat.
	expect.Same(t, nil, os.WriteFile(path, nil, 0o600))
}
