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
	pool      *ssh.Pool
	Artifacts *artifact.Store
	Etcd      *etcd.Client
	Kube      *kube.Client
	Lost      lostBoots

	mu sync.Mutex
	// machines are those of the last observation, and order has the wanted ones first.
	machines    map[facts.Endpoint]*machine.Machine
	order       []*machine.Machine
	Question    machine.Question
	credentials credentials
	// refused counts the logins of observations, and refusedNew those that a commit would bring.
	refused, refusedNew refusedLogins
}

// credentials are Keelson's own short-lived certificates.
type credentials struct {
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
	e := &Fleet{pool: pool, Artifacts: artifacts}
	e.Etcd = etcd.New(etcd.Config{Dial: e.dialEtcd, TLS: func() *tls.Config { return e.OwnCredentials().etcd }})
	e.Kube, err = kube.New(kube.Config{Dial: e.dialAPI, TLS: func() *tls.Config { return e.OwnCredentials().API }})
	return e, err
}

// Close ends every connection.
func (e *Fleet) Close() {
	e.Kube.Close()
	e.Etcd.Close()
	e.pool.Close()
}

func (e *Fleet) OwnCredentials() credentials {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.credentials
}

// UseKeys issues new credentials when the keys have changed, or the old ones have aged.
func (e *Fleet) UseKeys(keys *pki.Keys) error {
	now, have := time.Now(), e.OwnCredentials()
	if have.clusterID == keys.ClusterID && have.generation == keys.Generation && now.Sub(have.issued) < time.Hour {
		return nil
	}
	// A rollout of a large cluster can take days.
	const lifetime = 7 * 24 * time.Hour
	api, err := keys.ClientTLS(pki.Leaf{Authority: pki.KubernetesCA, CommonName: "keelson", Group: "system:masters", Client: true, Lifetime: lifetime}, now)
	if err != nil {
		return err
	}
	api.ServerName = "localhost"
	toEtcd, err := keys.ClientTLS(pki.Leaf{Authority: pki.EtcdCA, CommonName: "keelson", Client: true, Lifetime: lifetime}, now)
	if err != nil {
		return err
	}
	e.mu.Lock()
	e.credentials = credentials{keys.ClusterID, keys.Generation, now, api, toEtcd}
	e.mu.Unlock()
	e.Etcd.Reconnect()
	e.Kube.Reconnect()
	return nil
}

func targetOf(entry spec.Host) ssh.Target { return ssh.Target{Address: entry.Address, SSH: entry.SSH} }

func (e *Fleet) MachineAt(entry spec.Host) *machine.Machine {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.machines[facts.EndpointOf(entry)]
}

// Members lists the machines of the cluster on which a component runs, the wanted ones first.
func (e *Fleet) Members(running component.Name) (found []*machine.Machine) {
	e.mu.Lock()
	order, clusterID := e.order, e.credentials.clusterID
	e.mu.Unlock()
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
func (e *Fleet) WatchNodes(ctx context.Context, added func(name string)) {
	e.Kube.WatchNodes(ctx, added)
}

// ScanHostKey fetches a host's key without trusting it.
func (e *Fleet) ScanHostKey(ctx context.Context, entry spec.Host) (ssh.HostKey, error) {
	return e.pool.Scan(ctx, targetOf(entry))
}

// TrustHostKey records a host's key in place of its older ones.
func (e *Fleet) TrustHostKey(entry spec.Host, key ssh.HostKey) error {
	if err := e.pool.Trust(targetOf(entry), key); err != nil {
		return fmt.Errorf("record the host key of %s: %w", entry.Name, err)
	}
	return nil
}
