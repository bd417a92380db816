package observe

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// A login that has been refused twice in a row is left alone for a time that doubles, or the server might ban this
// machine.
const firstLoginHold, longestLoginHold = time.Minute, 15 * time.Minute

// refusedLogin is a machine whose last observations were all turned away.
type refusedLogin struct {
	machine *machine.Machine
	times   int
	at      time.Time
}

// holds is false once a step has got in, as after a reimage.
func (r refusedLogin) holds() bool {
	return r.times > 1 && time.Since(r.at) < min(firstLoginHold<<min(r.times-2, 10), longestLoginHold) &&
		r.machine.Facts().LoginRefused
}

type refusedLogins map[ssh.Target]refusedLogin

// after counts the refusals of one more observation, and forgets every other target.
func (r refusedLogins) after(targets []ssh.Target, machines []*machine.Machine) refusedLogins {
	refused := refusedLogins{}
	for i, m := range machines {
		if before := r[targets[i]]; before.machine == m {
			refused[targets[i]] = before
		} else if m.Facts().LoginRefused {
			refused[targets[i]] = refusedLogin{m, before.times + 1, time.Now()}
		}
	}
	return refused
}

// RetryLogins has the next observation try the logins that were refused. It must not overlap with Observe.
func (f *Fleet) RetryLogins() { f.refused, f.refusedNew = nil, nil }

// probeWithAcceptedLogins enters members as the accepted commit does, so that one which is refused changes nothing.
// Only where that fails does it try the login that the entry has now: a commit must be able to fix a broken one.
func (f *Fleet) probeWithAcceptedLogins(
	ctx context.Context, entries []spec.Host, current *state.State, question machine.Question,
) {
	tried := slices.Clone(entries)
	for i, entry := range entries {
		record := current.Hosts[entry.Name]
		if record.Claimed && facts.EndpointOf(record.Entry) == facts.EndpointOf(entry) {
			tried[i].SSH = record.Entry.SSH
		}
	}
	machines := f.probe(ctx, tried, question)
	var changed []spec.Host
	for i, entry := range entries {
		if tried[i].SSH != entry.SSH && machines[facts.EndpointOf(entry)].Access != facts.Reachable {
			tried[i] = entry
			changed = append(changed, entry)
		}
	}
	if len(changed) > 0 {
		f.probe(ctx, tried, question)
	}
	for _, entry := range changed {
		f.MachineAt(entry).NoteNewLogin(machines[facts.EndpointOf(entry)].Problem)
	}
}

// BrokenLogins tries the commit's login on each member that the last observation reached by another, and says why it
// fails, by host.
func (f *Fleet) BrokenLogins(ctx context.Context, cluster *spec.Cluster, current *state.State) map[string]string {
	var changed []spec.Host
	for _, entry := range cluster.Hosts {
		record := current.Hosts[entry.Name]
		if !record.Claimed || record.Entry.SSH == entry.SSH ||
			facts.EndpointOf(record.Entry) != facts.EndpointOf(entry) {
			continue
		}
		if have := f.MachineAt(entry).Facts(); have.Access == facts.Reachable && have.AcceptedLoginProblem == "" {
			changed = append(changed, entry)
		}
	}
	targets, machines := make([]ssh.Target, len(changed)), make([]*machine.Machine, len(changed))
	var group errgroup.Group
	group.SetLimit(ParallelHosts)
	for i, entry := range changed {
		targets[i] = targetOf(entry)
		if refused := f.refusedNew[targets[i]]; refused.holds() {
			machines[i] = refused.machine
			continue
		}
		machines[i] = f.Visit(entry)
		group.Go(func() error {
			machines[i].Probe(ctx, f.Question)
			return nil
		})
	}
	_ = group.Wait() // A failure is one of the facts.
	f.refusedNew = f.refusedNew.after(targets, machines)
	broken := map[string]string{}
	for i, m := range machines {
		if have := m.Facts(); have.Access != facts.Reachable {
			broken[changed[i].Name] = have.Problem
		}
	}
	return broken
}
