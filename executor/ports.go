package executor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
)

// firewallLimit is how long a port that listens may look closed from another host.
const firewallLimit = 10 * time.Second

func (t *task) address() netip.Addr { return t.Machine.Entry.InternalAddress }

func reach(ctx context.Context, from *machine.Machine, address netip.Addr, port int) error {
	conn, err := dialFrom(ctx, from, address.String(), port)
	if err == nil {
		conn.Close()
	}
	return err
}

// checkOpen names a port that listens on the host, and that a machine which runs the client component cannot reach.
// Keelson changes no firewall.
func (t *task) checkOpen(ctx context.Context, port int, purpose string, client component.Name) error {
	return t.checkOpenFrom(ctx, port, purpose, t.members(client))
}

func (t *task) checkOpenFrom(ctx context.Context, port int, purpose string, clients []*machine.Machine) error {
	for _, from := range clients {
		if from == t.host.Machine {
			continue
		}
		err := waitFor(ctx, firewallLimit, pollInterval, func(ctx context.Context) error { return reach(ctx, from, t.address(), port) })
		if err == nil {
			return nil
		}
		// A machine that cannot reach itself is no witness.
		witness := from.Facts().Marker
		if err := reach(ctx, from, witness.Address, 1); err != nil && !errors.Is(err, ssh.ErrRefused) {
			continue
		}
		return fmt.Errorf("TCP port %d is blocked: %s cannot reach %s there, which is how %s. Keelson changes no firewall; open the port on %s and on the way to it",
			port, witness.Name, t.address(), purpose, t.Host)
	}
	return nil
}

// checkEtcdPorts runs before the wait for health, which a blocked port would only let run out.
func (t *task) checkEtcdPorts(ctx context.Context) error {
	for _, check := range []struct {
		port    int
		purpose string
		clients []component.Server
	}{
		{facts.EtcdPeerPort, "etcd's members reach each other", t.Layout.Etcd},
		{facts.EtcdClientPort, "the API servers reach etcd", t.Layout.APIServers},
	} {
		var clients []*machine.Machine
		for _, server := range check.clients {
			if m := t.machineWith(server.Address); m != nil {
				clients = append(clients, m)
			}
		}
		err := t.awaitUnit(ctx, component.Etcd, func(ctx context.Context) error { return reach(ctx, t.host.Machine, t.address(), check.port) })
		if err == nil {
			err = t.checkOpenFrom(ctx, check.port, check.purpose, clients)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
