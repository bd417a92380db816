package executor

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/ssh"
)

// firewallLimit is how long a port that listens may look closed from another host.
const firewallLimit = 10 * time.Second

// closedPort is one at which nothing listens.
const closedPort = 1

func (t *task) address() netip.Addr { return t.Machine.Entry.InternalAddress }

func reach(ctx context.Context, from *machine.Machine, address netip.Addr, port int) error {
	conn, err := dialFrom(ctx, from, address.String(), port)
	if err == nil {
		conn.Close()
	}
	return err
}

// try dials until the far end answers or the time is up. Where nothing listens, a refusal is an answer.
func try(ctx context.Context, from *machine.Machine, path preflight.Path, limit time.Duration) preflight.Outcome {
	var outcome preflight.Outcome
	// The outcome says all that the error would.
	_ = waitFor(ctx, limit, pollInterval, func(ctx context.Context) error {
		err := reach(ctx, from, path.Address, path.Port)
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
		if err := reach(ctx, from, netip.MustParseAddr(loopback), closedPort); err != nil && !errors.Is(err, ssh.ErrRefused) {
			return preflight.Unknown
		}
	}
	return outcome
}

// checkOpen names a port that listens on the host, and that a machine which runs the client component cannot reach.
// Before anything listened, a firewall that rejects could not be told from a port that is free.
func (t *task) checkOpen(ctx context.Context, port int, client component.Name) error {
	return t.checkOpenFrom(ctx, port, t.members(client))
}

func (t *task) checkOpenFrom(ctx context.Context, port int, clients []*machine.Machine) error {
	for _, from := range clients {
		if from == t.host.Machine {
			continue
		}
		path := preflight.Path{From: from.Facts().Marker.Name, To: t.Host, Address: t.address(), Port: port, Listening: true}
		switch path.Outcome = try(ctx, from, path, firewallLimit); {
		case path.Outcome == preflight.Through:
			return nil
		case path.Blocked():
			return path.Finding()
		}
	}
	return ctx.Err()
}

// checkEtcdPorts runs before the wait for health, which a blocked port would only let run out.
func (t *task) checkEtcdPorts(ctx context.Context) error {
	for _, check := range []struct {
		port    int
		clients []component.Server
	}{
		{facts.EtcdPeerPort, t.Layout.Etcd},
		{facts.EtcdClientPort, t.Layout.APIServers},
	} {
		var clients []*machine.Machine
		for _, server := range check.clients {
			if m := t.machineWith(server.Address); m != nil {
				clients = append(clients, m)
			}
		}
		err := t.awaitUnit(ctx, component.Etcd, func(ctx context.Context) error { return reach(ctx, t.host.Machine, t.address(), check.port) })
		if err == nil {
			err = t.checkOpenFrom(ctx, check.port, clients)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
