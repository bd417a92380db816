package observe

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

// closedPort is one at which nothing listens.
const closedPort = 1

// Reach dials once, from a host.
func Reach(ctx context.Context, from *machine.Machine, address netip.Addr, port int) error {
	conn, err := dialFrom(ctx, from, address.String(), port)
	if err == nil {
		conn.Close()
	}
	return err
}

// Try dials until the far end answers or the time is up. Where nothing listens, a refusal is an answer.
func Try(ctx context.Context, from *machine.Machine, path preflight.Path, limit time.Duration) preflight.Outcome {
	var outcome preflight.Outcome
	// The outcome says all that the error would.
	_ = wait.Until(ctx, limit, wait.PollInterval, func(ctx context.Context) error {
		err := Reach(ctx, from, path.Address, path.Port)
		switch refused := errors.Is(err, ssh.ErrRefused); {
		case err == nil, refused && !path.Listening:
			outcome = preflight.Through
		case errors.Is(err, ssh.ErrForwardingDenied):
			outcome = preflight.NoTunnel
		case ssh.NoTunnel(err):
			outcome = preflight.Unknown
		case refused, errors.Is(err, ssh.ErrNoRoute):
			outcome = preflight.Rejected
			return err
		default:
			// The last attempt is cut short, and says less than an earlier one.
			outcome = cmp.Or(outcome, preflight.Dropped)
			return err
		}
		return nil
	})
	// A machine that cannot reach itself, or whose SSH server does not say when a port is closed, is no witness.
	if outcome == preflight.Dropped || outcome == preflight.Rejected {
		err := Reach(ctx, from, netip.MustParseAddr(loopback), closedPort)
		if err != nil && !errors.Is(err, ssh.ErrRefused) {
			return preflight.Unknown
		}
	}
	return outcome
}

const (
	// pathLimit lets two connections time out before a path counts as blocked.
	pathLimit = 2 * tunnelTimeout
	// parallelPaths keeps the tunnels from one witness well below its sshd's limit of 1,024 open files.
	parallelPaths = 256
)

// TryPaths fills in the outcomes.
func (f *Fleet) TryPaths(ctx context.Context, cluster *spec.Cluster, paths []preflight.Path) {
	var group errgroup.Group
	group.SetLimit(parallelPaths)
	for i, path := range paths {
		group.Go(func() error {
			from, _ := cluster.Host(path.From)
			paths[i].Outcome = Try(ctx, f.MachineAt(from), path, pathLimit)
			return nil
		})
	}
	_ = group.Wait() // A failure is one of the outcomes.
}
