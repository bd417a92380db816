// Package proof shows whether pods work on Nodes, by running one on each. It needs only SSH, and leaves nothing behind.
package proof

import (
	"context"
	"crypto/rand"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// groupSize is how many pods run at once.
const groupSize = 32

// Node is a host whose kubelet can be asked for a pod.
type Node struct {
	Entry   spec.Host
	Machine *machine.Machine
}

// Patience is how long things may take to work.
type Patience struct {
	// sandbox has room for a pull of the pause image, and tolerance counts from the kubelet's first error.
	sandbox, tolerance, network, name time.Duration
}

// Settled is for a cluster that has had time.
func Settled() Patience { return Patience{30 * time.Second, 0, 3 * time.Second, 5 * time.Second} }

// AfterChange gives the kubelet a second try, and CoreDNS the time to be pulled and started.
func AfterChange(cluster *spec.Cluster) Patience {
	patience := Patience{2 * time.Minute, 15 * time.Second, 10 * time.Second, 90 * time.Second}
	if cluster.Network.Plugin != spec.PluginRouted {
		// The plugin's own pods may still be starting.
		patience.tolerance, patience.network = time.Minute, time.Minute
	}
	return patience
}

// Run tries each Node. Each pod reaches the next one, and the last that of a witness, which is any other Node.
func Run(ctx context.Context, cluster *spec.Cluster, nodes, witnesses []Node, patience Patience) []Outcome {
	var outcomes []Outcome
	for group := range slices.Chunk(nodes, groupSize) {
		others := slices.DeleteFunc(slices.Clone(witnesses), func(witness Node) bool {
			return slices.ContainsFunc(group, func(node Node) bool { return node.Machine == witness.Machine })
		})
		outcomes = append(outcomes, trial{cluster, patience}.run(ctx, group, others)...)
	}
	return outcomes
}

type trial struct {
	cluster  *spec.Cluster
	patience Patience
}

// runningPod is a pod with an address.
type runningPod struct {
	*machine.Pod
	outcome *Outcome
}

func (t trial) run(ctx context.Context, nodes, witnesses []Node) []Outcome {
	// The last of each is the witness's.
	outcomes, pods := make([]Outcome, len(nodes)+1), make([]*machine.Pod, len(nodes)+1)
	var work sync.WaitGroup
	for i, node := range nodes {
		work.Go(func() { pods[i], outcomes[i] = t.start(ctx, node, t.patience, networkIfAny) })
	}
	witness := &outcomes[len(nodes)]
	for _, node := range witnesses[:min(len(witnesses), 3)] {
		pods[len(nodes)], *witness = t.start(ctx, node, Settled(), networkIfAny)
		if pods[len(nodes)] != nil {
			break
		}
	}
	work.Wait()
	// A plugin that works on one Node has to come to every worker.
	pluginRuns := slices.ContainsFunc(pods, func(pod *machine.Pod) bool { return pod != nil })
	for i, node := range nodes {
		if pluginRuns && outcomes[i].Skipped == noPlugin && node.Entry.Has(spec.RoleWorker) {
			work.Go(func() { pods[i], outcomes[i] = t.start(ctx, node, t.patience, networkRequired) })
		}
	}
	work.Wait()

	var ring []runningPod
	for i, pod := range pods {
		if pod != nil {
			ring = append(ring, runningPod{pod, &outcomes[i]})
		}
	}
	for i, pod := range ring {
		if pod.outcome != witness {
			work.Go(func() { t.try(ctx, pod, ring[(i+1)%len(ring)]) })
		}
	}
	work.Wait()
	for _, pod := range ring {
		work.Go(pod.Close)
	}
	work.Wait()
	// A Node that could reach no other pod is not shown to work.
	if witness.Failed() && len(ring) < 2 {
		return outcomes
	}
	return outcomes[:len(nodes)]
}

// demand says whether a pod on the host's network will do, where there is no other.
type demand bool

const (
	networkIfAny    demand = false
	networkRequired demand = true
)

const noPlugin = "it has no network plugin yet, so only a pod on the host's network was tried"

// start returns a pod only if its network is to be tried.
func (t trial) start(ctx context.Context, node Node, patience Patience, network demand) (*machine.Pod, Outcome) {
	outcome := Outcome{Host: node.Entry.Name, passed: []Stage{Kubelet}}
	want := component.NewProofPod(t.cluster, node.Entry, strings.ToLower(rand.Text()[:10]))
	if network == networkRequired {
		want.HostManifest = nil
	}
	pod, err := node.Machine.StartPod(ctx, want, patience.sandbox, patience.tolerance)
	if err != nil {
		outcome.failSandbox(t.cluster, err)
		return nil, outcome
	}
	switch {
	case pod.Skipped != "":
		outcome.Skipped = pod.Skipped
	case !pod.Networked:
		outcome.passed = append(outcome.passed, Sandbox)
		outcome.Skipped = noPlugin
	case t.cluster.Network.Plugin == spec.PluginRouted && !t.cluster.Network.PodCIDR.Contains(pod.Address):
		outcome.failAddress(t.cluster, pod.Address)
	default:
		outcome.passed = append(outcome.passed, Sandbox)
		return pod, outcome
	}
	pod.Close()
	return nil, outcome
}

func (t trial) try(ctx context.Context, pod, peer runningPod) {
	network := t.cluster.Network
	want := machine.Trial{Service: firstAddress(network.ServiceCIDR), Limit: t.patience.network}
	stages := []Stage{Service}
	if peer != pod {
		want.Peer, stages = peer.Address, []Stage{Reach, Service}
	}
	if network.DNS != spec.DNSNone {
		want.Name, want.NameLimit = "kubernetes.default.svc."+network.DNSDomain+".", t.patience.name
		stages = append(stages, Name)
	}
	if err := pod.Try(ctx, want); err != nil {
		pod.outcome.failNetwork(t.cluster, err, peer.outcome.Host, want)
		stages = slices.DeleteFunc(stages, func(stage Stage) bool { return stage >= pod.outcome.failed })
	}
	pod.outcome.passed = append(pod.outcome.passed, stages...)
}

// firstAddress is that of the Service kubernetes.
func firstAddress(services netip.Prefix) netip.Addr { return services.Masked().Addr().Next() }
