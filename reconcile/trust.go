package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

const parallelScans = 64

// TrustOptions say whose keys to record.
type TrustOptions struct {
	// File is a cluster file to take in place of the commit.
	File string
	// Hosts are the names or addresses of hosts and bastions, whose entries in known_hosts are replaced.
	// With none, every host and bastion of the cluster file that has no entry is taken.
	Hosts []string
}

// HostKey is the key that a machine has presented.
type HostKey struct {
	Host        string `json:"host"`
	Address     string `json:"-"`
	Fingerprint string `json:"fingerprint"`
	// Replaces has the fingerprints that were trusted until now, if the key has changed.
	Replaces []string `json:"replaces,omitempty"`
}

// TrustHosts fetches several keys at once, and records them if confirm accepts them all. It returns those that it
// has recorded, also with an error: a machine that does not answer holds up no other.
// Without names, confirm is called for a new bastion before the hosts behind it can be reached.
func (r *Reconciler) TrustHosts(
	ctx context.Context, options TrustOptions, confirm func([]HostKey) error,
) ([]HostKey, error) {
	// This pool only reads the SSH config and known_hosts, so it needs no keys.
	routes, err := ssh.NewPool(ssh.Options{KnownHostsFile: r.options.SSH.KnownHosts})
	if err != nil {
		return nil, err
	}
	defer routes.Close()
	t := trusting{Reconciler: r, routes: routes, confirm: confirm}
	var entries []spec.Host
	target, trouble := r.fileOrHead(ctx, options.File)
	switch {
	case trouble == nil:
		entries = target.Spec.Hosts
	case options.File != "" || len(options.Hosts) == 0:
		return nil, trouble
	}
	if len(options.Hosts) == 0 {
		err = t.newcomers(ctx, entries)
	} else if named, missing := t.find(slices.Concat(entries, r.rememberedHosts()), options.Hosts); missing != nil {
		err = errors.Join(missing, trouble)
	} else {
		err = t.record(ctx, named)
	}
	return t.recorded, errors.Join(append(t.silent, err)...)
}

// rememberedHosts are those of the state, if there is one, and the removed ones that are still to be cleaned.
func (r *Reconciler) rememberedHosts() (entries []spec.Host) {
	if current, err := r.readState(); err == nil {
		for _, host := range slices.Sorted(maps.Keys(current.Hosts)) {
			entries = append(entries, current.Hosts[host].Entry)
		}
		for _, cleanup := range current.Cluster.Cleanups {
			entries = append(entries, cleanup.Host)
		}
	}
	return entries
}

func targetOf(entry spec.Host) ssh.Target { return ssh.Target{Address: entry.Address, SSH: entry.SSH} }

// bastionEntry lets SSH reach a bastion the way that the hosts behind it do.
func bastionEntry(name string, bastion ssh.Target) spec.Host {
	return spec.Host{Name: name, Address: bastion.Address, SSH: bastion.SSH}
}

// trusting is one run of TrustHosts.
type trusting struct {
	*Reconciler
	routes   *ssh.Pool
	confirm  func([]HostKey) error
	recorded []HostKey
	// silent says why machines gave no key.
	silent []error
}

func (t *trusting) find(entries []spec.Host, names []string) (found []spec.Host, err error) {
	var targets []ssh.Target
	for _, entry := range entries {
		targets = append(targets, targetOf(entry))
	}
	for _, name := range names {
		i := slices.IndexFunc(entries, func(entry spec.Host) bool {
			return entry.Name == name || entry.Address == name
		})
		if i >= 0 {
			found = append(found, entries[i])
			found[len(found)-1].Name = name
			continue
		}
		bastion, err := t.routes.Bastion(targets, name)
		if errors.Is(err, ssh.ErrNoBastion) {
			err = fmt.Errorf("neither the commit nor the state has a host with the name or address %s, and %w; "+
				"name an uncommitted cluster file with --file", name, err)
		}
		if err != nil {
			return nil, err
		}
		found = append(found, bastionEntry(name, bastion))
	}
	return found, nil
}

// newcomers goes one hop further towards the hosts in each round, and tries no machine twice.
func (t *trusting) newcomers(ctx context.Context, entries []spec.Host) error {
	tried := map[string]bool{}
	for {
		var round []spec.Host
		for _, entry := range entries {
			unknown, found, err := t.routes.FirstUnknown(targetOf(entry))
			if err != nil {
				return fmt.Errorf("%s: %w", entry.Name, err)
			}
			if unknown != targetOf(entry) {
				entry = bastionEntry(net.JoinHostPort(unknown.Address, strconv.Itoa(unknown.SSH.Port)), unknown)
			}
			if found && !tried[entry.Name] {
				tried[entry.Name], round = true, append(round, entry)
			}
		}
		if len(round) == 0 {
			return nil
		}
		if err := t.record(ctx, round); err != nil {
			return err
		}
	}
}

func (t *trusting) record(ctx context.Context, servers []spec.Host) error {
	fleet, err := t.executor()
	if err != nil {
		return err
	}
	keys, failures := make([]ssh.HostKey, len(servers)), make([]error, len(servers))
	var scans errgroup.Group
	scans.SetLimit(parallelScans)
	for i, server := range servers {
		scans.Go(func() error {
			keys[i], failures[i] = fleet.ScanHostKey(ctx, server)
			return ctx.Err()
		})
	}
	if err := scans.Wait(); err != nil {
		return err
	}
	var answered []int
	var shown []HostKey
	for i, server := range servers {
		if failures[i] != nil {
			t.silent = append(t.silent, fmt.Errorf("%s: %w", server.Name, failures[i]))
			continue
		}
		old, err := t.routes.Displaced(targetOf(server), keys[i])
		if err != nil {
			return fmt.Errorf("%s: %w", server.Name, err)
		}
		answered = append(answered, i)
		shown = append(shown, HostKey{server.Name, server.Address, keys[i].Fingerprint(), old})
	}
	if len(shown) == 0 {
		return nil
	}
	if err := t.confirm(shown); err != nil {
		return err
	}
	for n, i := range answered {
		// Two hosts may share one name in known_hosts, and another process may have written there during the question.
		old, err := t.routes.Displaced(targetOf(servers[i]), keys[i])
		if err != nil {
			return err
		}
		if len(old) > 0 && !slices.Equal(old, shown[n].Replaces) {
			return fmt.Errorf("%s: known_hosts has just got another key for it; run `keelson trust %[1]s` to see both",
				servers[i].Name)
		}
		if err := fleet.TrustHostKey(servers[i], keys[i]); err != nil {
			return err
		}
		t.recorded = append(t.recorded, shown[n])
	}
	return nil
}
