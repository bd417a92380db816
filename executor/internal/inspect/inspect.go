// Package inspect reads a cluster that another installer has made: its hosts over SSH, and then its API and etcd with
// the keys that it has found there. It changes nothing, and judges nothing.
package inspect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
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
}

// inspector is one run of Cluster.
type inspector struct {
	seen     *inherited.Inspection
	machines map[string]*machine.Machine
}

// Cluster fails only when the context ends. Whatever else goes wrong is a part of the inspection.
func Cluster(ctx context.Context, fleet *observe.Fleet, query Query) (*inherited.Inspection, error) {
	entries := slices.SortedFunc(slices.Values(query.Hosts), func(a, b spec.Host) int {
		return cmp.Compare(a.Name, b.Name)
	})
	in := inspector{&inherited.Inspection{Hosts: make([]inherited.Host, len(entries))}, map[string]*machine.Machine{}}
	if query.Keys != nil {
		in.seen.GivenKeys = func() pki.Found { return *query.Keys }
	}
	var hosts errgroup.Group
	hosts.SetLimit(observe.ParallelHosts)
	for i, entry := range entries {
		m := fleet.Visit(entry)
		in.machines[entry.Name] = m
		hosts.Go(func() error {
			in.seen.Hosts[i] = m.Inspect(ctx, entry)
			return ctx.Err()
		})
	}
	if err := hosts.Wait(); err != nil {
		return nil, err
	}
	toAPI, toEtcd, err := in.credentials()
	if err != nil {
		in.seen.APIProblem, in.seen.Etcd.Problem = err.Error(), err.Error()
		return in.seen, ctx.Err()
	}
	in.readEtcd(ctx, toEtcd)
	in.readAPI(ctx, toAPI)
	return in.seen, ctx.Err()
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

func (in inspector) readEtcd(ctx context.Context, config *tls.Config) {
	client := etcd.New(etcd.Config{Dial: in.dialEtcd, TLS: func() *tls.Config { return config }})
	defer client.Close()
	in.seen.Etcd = client.Observe(ctx, in.seen.EtcdAddresses())
	for _, address := range in.seen.EtcdAddresses() {
		if enabled, err := client.AuthEnabled(ctx, address); err == nil {
			in.seen.EtcdAuth = enabled
			return
		}
	}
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
		api, err := clients[i].Installation(ctx)
		if err == nil && host.Installer == inherited.RKE {
			api.Volumes, err = clients[i].KubeletVolumes(ctx)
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
