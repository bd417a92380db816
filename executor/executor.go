// Package executor observes hosts, etcd and Kubernetes, and carries out a
// plan's steps on them. It needs no port but SSH. It must not decide what to
// do: where it finds that a step has become unsafe, the step fails.
package executor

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

// parallelHosts bounds how many hosts are worked on at once.
const parallelHosts = 64

// Options say how hosts are reached, and what they are given.
type Options struct {
	SSH       ssh.Options
	Artifacts artifact.Options
}

// Executor keeps its connections from one pass to the next. Observe and Run must not overlap.
type Executor struct {
	pool      *ssh.Pool
	artifacts *artifact.Store
	etcd      *etcd.Client
	kube      *kube.Client
	lost      lostBoots

	mu sync.Mutex
	// machines are those of the last observation, and order has the wanted ones first.
	machines    map[facts.Endpoint]*machine.Machine
	order       []*machine.Machine
	question    machine.Question
	credentials credentials
	refused     map[ssh.Target]refusedLogin
}

// credentials are Keelson's own short-lived certificates.
type credentials struct {
	clusterID  string
	generation int
	issued     time.Time
	api, etcd  *tls.Config
}

// New contacts nothing.
func New(options Options) (*Executor, error) {
	artifacts, err := artifact.Open(options.Artifacts)
	if err != nil {
		return nil, err
	}
	pool, err := ssh.NewPool(options.SSH)
	if err != nil {
		return nil, err
	}
	e := &Executor{pool: pool, artifacts: artifacts}
	e.etcd = etcd.New(etcd.Config{Dial: e.dialEtcd, TLS: func() *tls.Config { return e.current().etcd }})
	e.kube, err = kube.New(kube.Config{Dial: e.dialAPI, TLS: func() *tls.Config { return e.current().api }})
	return e, err
}

// Close ends every connection.
func (e *Executor) Close() {
	e.kube.Close()
	e.etcd.Close()
	e.pool.Close()
}

func (e *Executor) current() credentials {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.credentials
}

// useKeys issues new credentials when the keys have changed, or the old ones have aged.
func (e *Executor) useKeys(keys *pki.Keys) error {
	now, have := time.Now(), e.current()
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
	e.etcd.Reconnect()
	e.kube.Reconnect()
	return nil
}

func targetOf(entry spec.Host) ssh.Target { return ssh.Target{Address: entry.Address, SSH: entry.SSH} }

func (e *Executor) machineAt(entry spec.Host) *machine.Machine {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.machines[facts.EndpointOf(entry)]
}

// members lists the machines of the cluster on which a component runs, the wanted ones first.
func (e *Executor) members(running component.Name) (found []*machine.Machine) {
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
func (e *Executor) WatchNodes(ctx context.Context, added func(name string)) {
	e.kube.WatchNodes(ctx, added)
}

// ScanHostKey fetches a host's key without trusting it.
func (e *Executor) ScanHostKey(ctx context.Context, entry spec.Host) (ssh.HostKey, error) {
	return e.pool.Scan(ctx, targetOf(entry))
}

// TrustHostKey records a host's key in place of its older ones.
func (e *Executor) TrustHostKey(entry spec.Host, key ssh.HostKey) error {
	if err := e.pool.Trust(targetOf(entry), key); err != nil {
		return fmt.Errorf("record the host key of %s: %w", entry.Name, err)
	}
	return nil
}
