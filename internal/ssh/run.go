package ssh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/watchdog"
)

// Command is a script with its input and output.
type Command struct {
	// Script is POSIX sh. It may hold secrets.
	Script string
	// Stdin is the script's standard input; nil is empty. A lost link or a
	// cancellation looks to the script like its end, so verify what is received.
	Stdin io.Reader
	// Stdout receives the script's standard output; nil discards it.
	// It is not written to once Run has returned.
	Stdout io.Writer
	// Grace is how long the script may run on once its session is gone, for work that is
	// harmful to cut. Its output then leads nowhere, and writing to it raises SIGPIPE.
	Grace time.Duration
	// GivesWay cancels the script once the server has had too few sessions for the others on its connection.
	GivesWay bool
}

// Run runs a script as root. A status other than zero is an *ExitError.
// Cancelling ctx closes the session. However the session is lost, the host ends
// the script and its children within about a second of noticing; see watchdog.Remote.
func (h *Host) Run(ctx context.Context, command Command) error {
	if strings.ContainsRune(command.Script, 0) {
		return errors.New("a script cannot hold a NUL byte; send binary data as its input")
	}
	l, err := h.pool.hostLink(h.target)
	if err != nil {
		return err
	}
	r, err := withConnection(ctx, l, func(conn *connection) (*run, error) {
		if conn.sudoHeld() {
			return nil, wrongPassword(conn.hop)
		}
		session, err := conn.openSession(ctx)
		if err != nil {
			return nil, err
		}
		return newRun(conn, session, command, h.pool.options.SudoPassword), nil
	})
	if err != nil {
		return err
	}
	if command.GivesWay {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-r.conn.crowded:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return r.wait(ctx, lingerTime)
}

// run is one command in one session.
type run struct {
	conn     *connection
	session  channel
	how      elevation
	password string
	// script is in parts, which are never joined: each of many hosts can be sent the routes to all.
	script []string
	stdin  io.Reader

	stdout, stderr *frame
	stderrTail     tail
	prompts        int
	prompted       chan struct{}
	begun          chan struct{}
	// failed carries the first reason to stop early.
	failed chan error
	// finished is closed when the server has closed the session, or is gone.
	finished chan struct{}

	// exited and exitStatus are what the server said of the login shell's end.
	exited     bool
	exitStatus int
}

func newRun(conn *connection, session channel, command Command, password string) *run {
	before, after := watchdog.Remote(command.Grace)
	r := &run{
		conn: conn, session: session, password: password, stdin: command.Stdin,
		// Command substitution would strip newlines from the end.
		script:   []string{before, command.Script, after, "\n#"},
		prompted: make(chan struct{}), begun: make(chan struct{}), finished: make(chan struct{}),
		failed: make(chan error, 1),
	}
	switch {
	case conn.hop.user == "root":
		r.how = alreadyRoot
	case password == "":
		r.how = sudoWithoutPassword
	default:
		r.how = sudoWithPassword
	}
	if command.Stdout == nil {
		command.Stdout = io.Discard
	}
	marker := "keelson-" + rand.Text()
	r.stdout = &frame{marker: marker, body: command.Stdout, onBegin: func() { close(r.begun) }}
	r.stderr = &frame{marker: marker, body: &r.stderrTail, onPrompt: r.onPrompt}
	return r
}

func (r *run) wait(ctx context.Context, linger time.Duration) error {
	go r.receive()
	go r.send()
	var err error
	select {
	case <-r.finished:
		r.conn.endSession(r.finished, linger)
		select {
		case err = <-r.failed:
			return err
		default:
			return r.outcome()
		}
	case err = <-r.failed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	// Closing writes to the link, which may be stuck.
	go func() { _ = r.session.Close() }()
	go r.conn.endSession(r.finished, linger)
	r.stdout.abandon()
	return err
}

func (r *run) fail(err error) {
	select {
	case r.failed <- err:
	default:
	}
}

// send starts the command and feeds it. It reports no failed write: that
// means an early exit or a lost link, and outcome tells which.
func (r *run) send() {
	size := 0
	for _, part := range r.script {
		size += len(part)
	}
	request := ssh.Marshal(struct{ Command string }{commandLine(r.how, r.stdout.marker, size)})
	// Asking for a reply would cost a round trip, and the markers tell us as much.
	if _, err := r.session.SendRequest("exec", false, request); err != nil {
		return
	}
	if r.how == sudoWithPassword && !r.answerSudo() {
		return
	}
	if writeInPieces(r.session, r.script) != nil {
		return
	}
	if r.stdin != nil {
		if err, _ := pourThrough(make([]byte, uploadPiece), r.session, r.stdin); err != nil {
			r.fail(fmt.Errorf("read the script's input: %w", err))
			return
		}
	}
	_ = r.session.CloseWrite()
}

func (r *run) receive() {
	var streams sync.WaitGroup
	streams.Go(func() {
		// A read fails when the link dies as more is asked for, which is for outcome to tell.
		if _, err := pour(r.stdout, r.session); err != nil {
			r.fail(fmt.Errorf("write the script's output: %w", err))
		}
	})
	streams.Go(func() { _, _ = pour(r.stderr, r.session.Stderr()) })
	for request := range r.session.requests {
		switch request.Type {
		case "exit-status":
			var message struct{ Status uint32 }
			r.exited = ssh.Unmarshal(request.Payload, &message) == nil
			r.exitStatus = int(message.Status)
		default:
			_ = request.Reply(false, nil)
		}
	}
	streams.Wait()
	close(r.finished)
}

func (r *run) outcome() error {
	h := r.conn.hop
	if status, ok := r.stdout.status(); ok {
		if status == 0 {
			return nil
		}
		return &ExitError{Status: status, Stderr: r.stderrTail.String()}
	}
	switch {
	case !r.exited:
		// A shell that was killed, as in a shutdown, leaves the same doubt as a dead link.
		return fmt.Errorf("%w: %s went away during a command, whose outcome is unknown; check the host and the network",
			ErrLinkLost, h.address())
	case r.stdout.begun && r.exitStatus != 0:
		return &ExitError{Status: r.exitStatus, Stderr: r.stderrTail.String()}
	case r.stdout.begun:
		return fmt.Errorf("%w: the output of %s was cut short, so the command's outcome is unknown; check the host",
			ErrLinkLost, h.address())
	case r.stderr.shell:
		return r.sudoError()
	}
	said := strings.TrimSpace(r.stdout.before.String() + "\n" + r.stderr.before.String())
	return fmt.Errorf("%w: %s ran no command (status %d, %q); the account needs a login shell, "+
		"an unexpired password and no forced command", ErrLogin, h, r.exitStatus, said)
}
