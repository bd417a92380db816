package ssh

import (
	"errors"
	"fmt"
)

// The classes of failure, for errors.Is.
var (
	// ErrUnreachable means that no SSH server answered, so nothing was run.
	ErrUnreachable = errors.New("unreachable over SSH")
	// ErrHostKey means that the host's key is unknown, changed or revoked.
	ErrHostKey = errors.New("host key not trusted")
	// ErrLogin means that the server took none of our keys, or gave us no shell.
	ErrLogin = errors.New("SSH login refused")
	// ErrSudo means that the user could not become root, so nothing was run.
	ErrSudo = errors.New("cannot become root")
	// ErrLinkLost means that the connection died under a command. The command
	// may have run in whole, in part or not at all: observe before retrying.
	ErrLinkLost = errors.New("SSH connection lost")
	// ErrForwardingDenied means that the server does not allow the tunnel.
	ErrForwardingDenied = errors.New("TCP forwarding denied")
	// ErrRefused means that nothing listens at a tunnel's far end.
	ErrRefused = errors.New("connection refused")
	// ErrNoRoute means that the host answers, but cannot reach a tunnel's far end.
	ErrNoRoute = errors.New("no route")
)

// ExitError is a script that ran and ended with a status other than zero.
type ExitError struct {
	Status int
	// Stderr is the end of the script's standard error.
	Stderr string
}

func (e *ExitError) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return fmt.Sprintf("exit status %d: %s", e.Status, e.Stderr)
}

// NoTunnel reports whether a tunnel failed on the way to the host, which says nothing of what runs at its far end.
func NoTunnel(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrLinkLost) || errors.Is(err, ErrForwardingDenied)
}
