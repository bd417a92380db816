package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/reconcile"
)

// exitNoSession is what ssh ends with when the failure is its own, and not the command's.
const exitNoSession exitCode = 255

func (a *app) sshCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ssh HOST [-- COMMAND...]", Short: "Log in to a host, or run a command there",
		Long: `Log in to a host, or run a command there, with the cluster's own user, bastion, keys and known hosts.

One argument after -- is a line for the host's shell. Several are a program and its arguments, as they are.
The exit code is the command's, or 255 if the host could not be reached.`,
		Args: func(command *cobra.Command, args []string) error {
			dash := command.ArgsLenAtDash()
			if dash < 0 {
				dash = len(args)
			}
			return takes(1, 1)(command, args[:dash])
		},
		RunE: func(command *cobra.Command, args []string) error {
			ctx, cancel := context.WithCancel(command.Context())
			defer cancel()
			shell := ssh.Shell{
				Command: commandLine(args[1:]), Stdin: a.in, Stdout: a.out, Stderr: a.errOut,
				Terminal: a.sharedTerminal(ctx),
			}
			return a.with(func(r *reconcile.Reconciler) error {
				status, err := r.Shell(ctx, strings.ToLower(args[0]), shell)
				if err != nil && !errors.Is(err, reconcile.ErrUnknownName) {
					notef(a.errOut, "keelson: %v", err)
					return exitNoSession
				}
				return cmp.Or[error](err, exitCode(status))
			})
		},
	}
}

func commandLine(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = quote.Shell(arg)
	}
	return strings.Join(words, " ")
}

// sharedTerminal is nil where a stream is redirected: a terminal on the host would mix and change what passes.
func (a *app) sharedTerminal(ctx context.Context) *ssh.Terminal {
	in, typed := terminal(a.in)
	out, shown := terminal(a.out)
	if _, errorsShown := terminal(a.errOut); !typed || !shown || !errorsShown {
		return nil
	}
	signals, resized := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case <-signals:
			case <-ctx.Done():
				return
			}
			select {
			case resized <- struct{}{}:
			case <-ctx.Done():
			}
		}
	}()
	return &ssh.Terminal{
		Type: cmp.Or(os.Getenv("TERM"), "vt100"), Resized: resized,
		Size: func() (int, int) { return terminalSize(out) },
		Attach: func() (func(), error) {
			before, err := term.MakeRaw(int(in.Fd()))
			// A terminal that has gone needs no restoring.
			return func() { _ = term.Restore(int(in.Fd()), before) }, err
		},
	}
}
