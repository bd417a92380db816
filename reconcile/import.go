package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/carry"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

// ImportOptions say where a running cluster is.
type ImportOptions struct {
	// Address is that of one control-plane host, and SSH the login to all.
	Address string
	SSH     spec.SSH
	// Addresses says where SSH finds other machines, by their Nodes' names or by their addresses in the cluster.
	Addresses map[string]string
	// Name replaces the one that the cluster has, unless it is empty.
	Name string
	// Confirm is asked before the keys of hosts that have no entry in known_hosts are recorded.
	Confirm func([]HostKey) error
}

// Imported is a running cluster as a cluster file.
type Imported struct {
	// File is nil where a finding refuses the cluster.
	File     []byte
	Secrets  []carry.Secret
	Findings vet.Findings
}

// Import reads a cluster that another installer has made, and changes nothing there.
func (r *Reconciler) Import(ctx context.Context, options ImportOptions) (*Imported, error) {
	fleet, err := r.executor()
	if err != nil {
		return nil, err
	}
	routes, err := ssh.NewPool(ssh.Options{KnownHostsFile: r.options.SSH.KnownHosts})
	if err != nil {
		return nil, err
	}
	defer routes.Close()
	s := &search{ImportOptions: options, fleet: fleet, unused: maps.Clone(options.Addresses)}
	if !r.options.SSH.AcceptNewHostKeys {
		s.trust = &trusting{Reconciler: r, routes: routes, confirm: options.Confirm}
	}
	seen, err := s.all(ctx)
	if err != nil {
		return nil, err
	}
	described, findings := vet.Describe(seen, time.Now())
	if len(findings.Refusals()) > 0 {
		return &Imported{Findings: findings}, nil
	}
	if unused := slices.Sorted(maps.Keys(s.unused)); len(unused) > 0 {
		return nil, fmt.Errorf("the cluster has no other Node or etcd member with the name or address %s", unused[0])
	}
	described.Spec.Name = cmp.Or(options.Name, described.Spec.Name)
	text, err := described.Spec.Text()
	if err != nil {
		return nil, err
	}
	if unfit := unwritable(text); len(unfit) > 0 {
		return &Imported{Findings: append(unfit, findings...)}, nil
	}
	return &Imported{File: text, Secrets: described.Secrets, Findings: findings}, nil
}

// unwritable turns Parse's objections to a cluster's own description into refusals.
func unwritable(text []byte) (findings vet.Findings) {
	_, err := spec.Parse("", text)
	problems, _ := errors.AsType[spec.Errors](err)
	for _, problem := range problems {
		findings = append(findings, vet.Finding{
			Code: vet.Settings, Refuses: true, Remedy: "change that with the old installer first",
			Problem: "no cluster file can say what runs: " + problem.Key + ": " + problem.Message,
		})
	}
	return findings
}

// search finds a cluster's machines, starting from one.
type search struct {
	ImportOptions
	fleet *executor.Executor
	// trust is nil where new keys are recorded without a question.
	trust  *trusting
	unused map[string]string
}

// all inspects the machines that it knows, until those name no more. External etcd takes a round of its own, since
// its key is on its own hosts.
func (s *search) all(ctx context.Context) (*inherited.Inspection, error) {
	entries := []spec.Host{{Name: s.Address, Address: s.Address, SSH: s.SSH}}
	tried := map[inherited.Machine]bool{}
	for {
		if s.trust != nil {
			// A machine that gives no key is reported by the inspection.
			if err := s.trust.newcomers(ctx, entries); err != nil {
				return nil, err
			}
		}
		seen, err := s.fleet.Inspect(ctx, executor.InspectQuery{Hosts: entries})
		if err != nil {
			return nil, err
		}
		if problem := seen.Hosts[0].Problem; len(entries) == 1 && problem != "" {
			return nil, errors.New(problem)
		}
		entries = nameHosts(seen)
		for _, machine := range seen.Missing() {
			if !tried[machine] {
				tried[machine] = true
				entries = append(entries, s.entryOf(seen, machine))
			}
		}
		if len(entries) == len(seen.Hosts) {
			return seen, nil
		}
	}
}

// nameHosts gives the hosts that are known only by address the names that they have for themselves.
func nameHosts(seen *inherited.Inspection) (entries []spec.Host) {
	for i, host := range seen.Hosts {
		_, taken := seen.Host(host.NodeName())
		if host.Entry.Name == host.Entry.Address && host.Problem == "" && !taken {
			seen.Hosts[i].Entry.Name = host.NodeName()
		}
		entries = append(entries, seen.Hosts[i].Entry)
	}
	slices.SortFunc(seen.Hosts, func(a, b inherited.Host) int { return cmp.Compare(a.Entry.Name, b.Entry.Name) })
	return entries
}

// entryOf reaches a Node as the first host was reached: by its name, by its external address, or by its internal one.
func (s *search) entryOf(seen *inherited.Inspection, machine inherited.Machine) spec.Host {
	entry := spec.Host{Address: machine.Address, SSH: s.SSH}
	entry.InternalAddress, _ = netip.ParseAddr(machine.Address)
	if machine.Node != "" {
		for name, first := range seen.API.Nodes {
			if name == s.Address {
				entry.Address = machine.Node
			} else if first.ExternalAddress == s.Address {
				entry.Address = cmp.Or(seen.API.Nodes[machine.Node].ExternalAddress, entry.Address)
			}
		}
	}
	entry.Address = cmp.Or(s.Addresses[machine.Node], s.Addresses[machine.Address], entry.Address)
	entry.Name = cmp.Or(machine.Node, entry.Address)
	delete(s.unused, machine.Node)
	delete(s.unused, machine.Address)
	return entry
}
