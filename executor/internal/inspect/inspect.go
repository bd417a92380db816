// Package inspect reads a cluster that another installer has made: its hosts over SSH, and then its API and etcd with
// the keys that it has found there. It changes nothing, and judges nothing.
package inspect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/etcd"
	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

const (
	answerTimeout = 10 * time.Second
	// listTimeout is for all that is read of the API, with a call to each kubelet.
	listTimeout = 5 * time.Minute
)

// Query says where to look.
type Query struct {
	Hosts []spec.Host
	// Keys, unless nil, are those of an installer that keeps them off the hosts. Their Encryption is not used.
	Keys *pki.Found
	// APIObserved is set where the fleet's last observation has reached the API. The hosts need not serve it then.
	APIObserved bool
}

// inspector is one run of Cluster.
type inspector struct {
	query    Query
	seen     *inherited.Inspection
	machines map[string]*machine.Machine
}

// Cluster fails when the context ends, or an API that was observed no longer answers. Whatever else goes wrong is a
// part of the inspection.
func Cluster(ctx context.Context, fleet *observe.Fleet, query Query) (*inherited.Inspection, error) {
	in := inspector{query: query, seen: &inherited.Inspection{}, machines: map[string]*machine.Machine{}}
	if query.Keys != nil {
		in.seen.GivenKeys = func() pki.Found { return *query.Keys }
	}
	for _, entry := range query.Hosts {
		in.machines[entry.Name] = fleet.Visit(entry)
		in.seen.Hosts = append(in.seen.Hosts, inherited.Host{Entry: entry})
	}
	slices.SortFunc(in.seen.Hosts, func(a, b inherited.Host) int { return cmp.Compare(a.Entry.Name, b.Entry.Name) })
	in.readHosts(func(m *machine.Machine, host inherited.Host) (inherited.Host, error) {
		return m.Inspect(ctx, host.Entry)
	})
	if toAPI, toEtcd, err := in.credentials(); err != nil {
		in.seen.APIProblem, in.seen.Etcd.Problem = err.Error(), err.Error()
	} else {
		if err := in.readEtcd(ctx, toEtcd); err != nil {
			return nil, err
		}
		in.readAPI(ctx, toAPI)
	}
	if query.APIObserved {
		if err := in.readVolumes(ctx, fleet.Kube); err != nil {
			return nil, err
		}
	}
	in.readHosts(func(m *machine.Machine, host inherited.Host) (_ inherited.Host, err error) {
		if host.KubeletInDocker() {
			pid := host.Components[spec.ComponentKubelet].PID
			host.Docker.HiddenFiles, err = m.HiddenFiles(ctx, pid, in.seen.Volumes)
		}
		return host, err
	})
	return in.seen, ctx.Err()
}

// readHosts replaces each host with what read gives. A failure is the host's Problem.
func (in inspector) readHosts(read func(*machine.Machine, inherited.Host) (inherited.Host, error)) {
	var hosts errgroup.Group
	hosts.SetLimit(observe.ParallelHosts)
	for i, before := range in.seen.Hosts {
		hosts.Go(func() error {
			host, err := read(in.machines[before.Entry.Name], before)
			if err != nil {
				host = inherited.Host{Entry: before.Entry, Problem: err.Error()}
			}
			in.seen.Hosts[i] = host
			return nil
		})
	}
	_ = hosts.Wait() // None returns an error.
}

func (in inspector) readVolumes(ctx context.Context, api *kube.Client) (err error) {
	if !slices.ContainsFunc(in.seen.Hosts, inherited.Host.KubeletInDocker) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	in.seen.Volumes, err = api.OldInstaller().KubeletVolumes(ctx)
	return err
}

func (in inspector) credentials() (toAPI, toEtcd *tls.Config, err error) {
	now := time.Now()
	keys, err := in.seen.SigningKeys(now)
	if err != nil {
		return nil, nil, err
	}
	leaf := pki.Leaf{Authority: pki.EtcdCA, CommonName: "keelson", Client: true, Lifetime: 2 * time.Hour}
	if toEtcd, err = keys.ClientTLS(leaf, now); err != nil {
		return nil, nil, err
	}
	leaf.Authority, leaf.Group = pki.KubernetesCA, "system:masters"
	if toAPI, err = keys.ClientTLS(leaf, now); err != nil {
		return nil, nil, err
	}
	toAPI.ServerName = component.APIServerName
	return toAPI, toEtcd, nil
}

// readEtcd does not fail for an etcd that is down, which is a finding.
func (in inspector) readEtcd(ctx context.Context, config *tls.Config) (err error) {
	client := etcd.New(etcd.Config{Dial: in.dialEtcd, TLS: func() *tls.Config { return config }})
	defer client.Close()
	in.seen.Etcd = client.Observe(ctx, in.seen.EtcdAddresses())
	for _, address := range in.seen.EtcdAddresses() {
		if in.seen.EtcdAuth, err = client.AuthEnabled(ctx, address); err == nil {
			return nil
		}
	}
	if !in.seen.Etcd.HasQuorum() {
		return nil
	}
	return fmt.Errorf("ask etcd whether it has users of its own: %w", err)
}

// dialEtcd goes through the member's own host, or else through one that reaches etcd anyway.
func (in inspector) dialEtcd(ctx context.Context, member netip.Addr) (net.Conn, error) {
	hosts := slices.Concat(in.seen.Running(spec.ComponentEtcd), in.seen.Running(spec.ComponentAPIServer))
	if len(hosts) == 0 {
		return nil, errors.New("no host runs etcd or an API server")
	}
	own := slices.IndexFunc(hosts, func(host inherited.Host) bool { return slices.Contains(host.Addresses, member) })
	return in.machines[hosts[max(own, 0)].Entry.Name].Dial(ctx, member.String(), facts.EtcdClientPort)
}

// readAPI asks each server for its version, which shows that it takes the keys, and the first that does for the rest.
func (in inspector) readAPI(ctx context.Context, config *tls.Config) {
	servers := in.seen.Running(spec.ComponentAPIServer)
	clients := make([]*kube.Client, len(servers))
	var asking sync.WaitGroup
	for i, host := range servers {
		// It fails only without these two.
		clients[i], _ = kube.New(kube.Config{Dial: in.dialAPI(host), TLS: func() *tls.Config { return config }})
		defer clients[i].Close()
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, answerTimeout)
			defer cancel()
			server := host.Components[spec.ComponentAPIServer]
			if version, err := clients[i].ServerVersion(ctx); err != nil {
				server.Problem = err.Error()
			} else {
				server.Version = version
			}
			host.Components[spec.ComponentAPIServer] = server
		})
	}
	asking.Wait()
	in.seen.APIProblem = "no API server answers"
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for i, host := range servers {
		if host.Components[spec.ComponentAPIServer].Problem != "" {
			continue
		}
		api, err := clients[i].OldInstaller().Installation(ctx)
		if err == nil && !in.query.APIObserved {
			err = in.readVolumes(ctx, clients[i])
		}
		if err == nil {
			in.seen.API, in.seen.APIProblem = api, ""
			return
		}
		in.seen.APIProblem = err.Error()
	}
}

func (in inspector) dialAPI(host inherited.Host) func(context.Context) (net.Conn, error) {
	flags := host.Components[spec.ComponentAPIServer].Flags
	port, _ := strconv.Atoi(flags.Get("secure-port"))
	address, err := netip.ParseAddr(flags.Get("bind-address"))
	if err != nil || address.IsUnspecified() {
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return func(ctx context.Context) (net.Conn, error) {
		return in.machines[host.Entry.Name].Dial(ctx, address.String(), cmp.Or(port, spec.APIServerPort))
	}
}
