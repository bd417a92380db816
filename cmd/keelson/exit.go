package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/cleartext"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/clusters"
	"keelson.dev/keelson/state"
)

// exitCode is how a command ends. As an error, it means that all there is to say has been printed.
type exitCode int

const (
	exitDone exitCode = iota
	exitFailed
	exitUsage
	exitRefused
	exitPartial
	exitChanges
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errDeclined means that a person was asked, or could not be, and has not agreed.
var errDeclined = errors.New("not confirmed")

// errRefused ends a command that would be unsafe.
var errRefused = errors.New("refused")

// classify gives the errors of other packages their exit codes.
func classify(err error) error {
	switch {
	case errors.Is(err, reconcile.ErrOtherCluster), errors.Is(err, reconcile.ErrKept),
		errors.Is(err, reconcile.ErrDeclined), errors.Is(err, reconcile.ErrBegun):
		return fmt.Errorf("%w: %w", errRefused, err)
	case errors.Is(err, cleartext.ErrRefused), errors.Is(err, reconcile.ErrUnknownName),
		errors.Is(err, reconcile.ErrNoRequest), errors.Is(err, clusters.ErrNone):
		return usageError{err}
	}
	return err
}

// report prints the error with which a command has ended, and gives its exit code.
func report(to io.Writer, command *cobra.Command, err error) exitCode {
	if code, printed := errors.AsType[exitCode](err); err == nil || printed {
		return code
	}
	switch {
	case errors.As(err, new(usageError)):
		notef(to, "keelson: %v\nSee `%s --help`.", err, command.CommandPath())
		return exitUsage
	case errors.As(err, new(*bundle.InvalidError)):
		notef(to, "%v", err)
		return exitUsage
	}
	notef(to, "keelson: %v", err)
	if errors.As(err, new(*state.LockedError)) || errors.Is(err, errDeclined) || errors.Is(err, errRefused) ||
		errors.Is(err, git.ErrSignature) {
		return exitRefused
	}
	return exitFailed
}

// codeOf is the code with which an error would end the command.
func (a *app) codeOf(err error) exitCode { return report(io.Discard, a.command, err) }

func exitOf(outcome state.Outcome) exitCode {
	switch outcome {
	case state.Unchanged, state.Applied:
		return exitDone
	case state.Partial:
		return exitPartial
	case state.Refused:
		return exitRefused
	case state.Invalid:
		return exitUsage
	default:
		return exitFailed
	}
}

// worst puts a host that is down above a refusal, which a monitor may have been told to let pass.
func worst[Result any](results []Result, codeOf func(Result) exitCode) exitCode {
	for _, code := range []exitCode{exitFailed, exitPartial, exitUsage, exitRefused, exitChanges} {
		if slices.ContainsFunc(results, func(result Result) bool { return codeOf(result) == code }) {
			return code
		}
	}
	return exitDone
}
