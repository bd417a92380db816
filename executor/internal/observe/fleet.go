// Package observe keeps the connections to hosts, etcd and Kubernetes, and finds out how they stand. It needs no
// port but SSH, and runs no step.
package observe

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"keelson.dev/keelson/executor/internal/etcd"
	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

// ParallelHosts bounds how many hosts are worked on at once.
const ParallelHosts = 64

// Options say how hosts are reached, and what they are given.
type Options struct {
	SSH       ssh.Options
	Artifacts artifact.Options
}

// Fleet keeps its connections from one pass to the next. Observe and Run must not overlap.
type Fleet struct {
	writingInventory sync.Mutex

	pool      *ssh.Pool
	Artifacts *artifact.Store
	Etcd      *etcd.Client
	Kube      *kube.Client
	Lost      lostBoots

	mu sync.Mutex
	// machines are those of the last observation, and order has the wanted ones first.
	machines    map[facts.Endpoint]*machine.Machine
	order       []*machine.Machine
	oldServers  []oldServer
	Question    machine.Question
	credentials Credentials
	// refused counts the logins of observations, and refusedNew those that a commit would bring.
	refused, refusedNew refusedLogins
}

// Credentials are Keelson's own short-lived certificates.
type Credentials struct {
	clusterID  string
	generation int
	issued     time.Time
	API, etcd  *tls.Config
}

// New contacts nothing.
func New(options Options) (*Fleet, error) {
	artifacts, err := artifact.Open(options.Artifacts)
	if err != nil {
		return nil, err
	}
	pool, err := ssh.NewPool(options.SSH)
	if err != nil {
		return nil, err
	}
	f := &Fleet{pool: pool, Artifacts: artifacts}
	f.Etcd = f.newEtcdClient()
	f.Kube, err = f.newKubeClient()
	return f, err
}

func (f *Fleet) newEtcdClient() *etcd.Client {
	return etcd.New(etcd.Config{Dial: f.dialEtcd, TLS: func() *tls.Config { return f.OwnCredentials().etcd }})
}

func (f *Fleet) newKubeClient() (*kube.Client, error) {
	return kube.New(kube.Config{Dial: f.dialAPI, TLS: f.toAPIServers})
}

// toAPIServers asks for a name that another installer's certificates have too.
func (f *Fleet) toAPIServers() *tls.Config {
	config := f.OwnCredentials().API.Clone()
	if config != nil {
		config.ServerName = component.APIServerName
	}
	return config
}

// Close ends every connection.
func (f *Fleet) Close() {
	f.Kube.Close()
	f.Etcd.Close()
	f.pool.Close()
}

// OwnCredentials are those with which Keelson itself calls etcd and the API.
func (f *Fleet) OwnCredentials() Credentials {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.credentials
}

// UseKeys issues new credentials when the keys have changed, or the old ones have aged.
func (f *Fleet) UseKeys(keys *pki.Keys) error {
	now, have := time.Now(), f.OwnCredentials()
	if have.clusterID == keys.ClusterID && have.generation == keys.Generation && now.Sub(have.issued) < time.Hour {
		return nil
	}
	// A rollout of a large cluster can take days.
	const lifetime = 7 * 24 * time.Hour
	api, err := keys.ClientTLS(pki.Leaf{
		Authority: pki.KubernetesCA, CommonName: "keelson", Group: "system:masters", Client: true, Lifetime: lifetime,
	}, now)
	if err != nil {
		return err
	}
	api.ServerName = "localhost"
	toEtcd, err := keys.ClientTLS(pki.Leaf{
		Authority: pki.EtcdCA, CommonName: "keelson", Client: true, Lifetime: lifetime,
	}, now)
	if err != nil {
		return err
	}
	f.mu.Lock()
	f.credentials = Credentials{keys.ClusterID, keys.Generation, now, api, toEtcd}
	f.mu.Unlock()
	f.Etcd.Reconnect()
	f.Kube.Reconnect()
	return nil
}

func targetOf(entry spec.Host) ssh.Target { return ssh.Target{Address: entry.Address, SSH: entry.SSH} }

// MachineAt returns nil for an entry that has not been probed.
func (f *Fleet) MachineAt(entry spec.Host) *machine.Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.machines[facts.EndpointOf(entry)]
}

// Members lists the machines of the cluster on which a component runs, the wanted ones first.
func (f *Fleet) Members(running component.Name) (found []*machine.Machine) {
	f.mu.Lock()
	order, clusterID := f.order, f.credentials.clusterID
	f.mu.Unlock()
	for _, m := range order {
		have := m.Facts()
		// What runs on a rewound disk may serve old data.
		serves := running == component.Identity || have.Units[running.Unit()].Running && !have.Rewound
		if have.Marker != nil && have.Marker.ClusterID == clusterID && serves {
			found = append(found, m)
		}
	}
	return found
}

// WatchNodes calls added for each Node that exists or registers, until ctx ends.
func (f *Fleet) WatchNodes(ctx context.Context, added func(name string)) {
	f.Kube.WatchNodes(ctx, added)
}

// ScanHostKey fetches a host's key without trusting it.
func (f *Fleet) ScanHostKey(ctx context.Context, entry spec.Host) (ssh.HostKey, error) {
	return f.pool.Scan(ctx, targetOf(entry))
}

// TrustHostKey records a host's key in place of its older ones.
func (f *Fleet) TrustHostKey(entry spec.Host, key ssh.HostKey) error {
	if err := f.pool.Trust(targetOf(entry), key); err != nil {
		return fmt.Errorf("record the host key of %s: %w", entry.Name, err)
	}
	return nil
}

// FactsOf returns no facts for an entry that has not been probed.
func (f *Fleet) FactsOf(entry spec.Host) facts.Host {
	if m := f.MachineAt(entry); m != nil {
		return m.Facts()
	}
	return facts.Host{}
}
