package install

import (
	"context"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// firewallLimit is how long a port that listens may look closed from another host.
const firewallLimit = 10 * time.Second

// CheckOpen names a port that listens on the host, and that a machine which runs the client component cannot reach.
// Before anything listened, a firewall that rejects could not be told from a port that is free.
func CheckOpen(ctx context.Context, t *run.Task, port int, client component.Name) error {
	return checkOpenFrom(ctx, t, port, t.Members(client))
}

func checkOpenFrom(ctx context.Context, t *run.Task, port int, clients []*machine.Machine) error {
	for _, from := range clients {
		if from == t.Remote.Machine {
			continue
		}
		path := preflight.Path{
			From: from.Facts().Marker.Name, To: t.Host, Address: t.Address(), Port: port, Listening: true,
		}
		switch path.Outcome = observe.Try(ctx, from, path, firewallLimit); {
		case path.Outcome == preflight.Through:
			return nil
		case path.Blocked():
			return path.Finding()
		}
	}
	return ctx.Err()
}

// checkEtcdPorts runs before the wait for health, which a blocked port would only let run out.
func checkEtcdPorts(ctx context.Context, t *run.Task) error {
	for _, check := range []struct {
		port    int
		clients []component.Server
	}{
		{facts.EtcdPeerPort, t.Layout.Etcd},
		{facts.EtcdClientPort, t.Layout.APIServers},
	} {
		var clients []*machine.Machine
		for _, server := range check.clients {
			if m := t.MachineWith(server.Address); m != nil {
				clients = append(clients, m)
			}
		}
		err := awaitUnit(ctx, t, component.Etcd, func(ctx context.Context) error {
			return observe.Reach(ctx, t.Remote.Machine, t.Address(), check.port)
		})
		if err == nil {
			err = checkOpenFrom(ctx, t, check.port, clients)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkPaths keeps a new machine from being claimed while a firewall stands between it and the others.
// A restore is not held up, since the others may be what it has to fix.
func checkPaths(ctx context.Context, t *run.Task) error {
	cluster := t.Layout.Spec
	if t.Remote.Facts().Marker != nil || t.Work != state.WorkJoin || preflight.Hooked(cluster, spec.Roles()) {
		return nil
	}
	site := preflight.NewSite(cluster, t.FactsOf)
	paths := site.Paths(t.Machine.Entry)
	t.TryPaths(ctx, cluster, paths)
	findings := site.Reach(t.Machine.Entry, paths)
	for _, finding := range findings {
		if finding.Result == preflight.Warning {
			t.Report("warning: " + finding.Error())
		}
	}
	return findings.Err()
}
