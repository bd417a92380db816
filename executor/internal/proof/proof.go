// Package proof shows whether pods work on Nodes, by running one on each. It needs only SSH, and leaves nothing behind.
package proof

import (
	"context"
	"crypto/rand"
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

// In reports whether the Node is one of these.
func (n Node) In(nodes []Node) bool {
	return slices.ContainsFunc(nodes, func(other Node) bool { return other.Machine == n.Machine })
}

func (n Node) takesPod(cluster *spec.Cluster) bool {
	return component.StaticPodDir(cluster, n.Entry) != ""
}

// Patience is how long things may take to work.
type Patience struct {
	sandbox       machine.PodPatience
	network, name time.Duration
}

// Settled is for a cluster that has had time.
func Settled() Patience {
	return Patience{machine.PodPatience{Limit: 30 * time.Second}, 3 * time.Second, 5 * time.Second}
}

// AfterChange gives the kubelet a second try, and CoreDNS the time to be pulled and started.
func AfterChange(cluster *spec.Cluster) Patience {
	sandbox := machine.PodPatience{Limit: 2 * time.Minute, Tolerance: 15 * time.Second}
	patience := Patience{sandbox, 10 * time.Second, 90 * time.Second}
	if cluster.Network.Plugin != spec.PluginRouted {
		// The plugin's own pods may still be starting.
		patience.sandbox.Tolerance, patience.network = time.Minute, time.Minute
	}
	return patience
}

// Run tries each Node. Each pod reaches the next one, and the last that of a witness, which is any other Node.
func Run(ctx context.Context, cluster *spec.Cluster, nodes, witnesses []Node, patience Patience) []Outcome {
	return trial{cluster: cluster, patience: patience}.bySide(ctx, nodes, witnesses)
}

// Run is the proof after a change, with the pods that have started early.
func (h *HeadStart) Run(ctx context.Context, cluster *spec.Cluster, nodes, witnesses []Node) []Outcome {
	if i := slices.IndexFunc(witnesses, func(node Node) bool { return h.has(node) && !node.In(nodes) }); i > 0 {
		witnesses[0], witnesses[i] = witnesses[i], witnesses[0]
	}
	return trial{cluster, AfterChange(cluster), h}.bySide(ctx, nodes, witnesses)
}

func (t trial) inGroups(ctx context.Context, nodes, witnesses []Node) (outcomes []Outcome) {
	for group := range slices.Chunk(nodes, groupSize) {
		others := slices.DeleteFunc(slices.Clone(witnesses), func(witness Node) bool { return witness.In(group) })
		outcomes = append(outcomes, t.run(ctx, group, others)...)
	}
	return outcomes
}

type trial struct {
	cluster  *spec.Cluster
	patience Patience
	early    *HeadStart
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
	if !slices.ContainsFunc(nodes, func(node Node) bool { return node.takesPod(t.cluster) }) {
		witnesses = nil
	}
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
	for i, node := range nodes {
		have := node.Machine.Facts()
		outcomes[i].way = have.Transport.Send
		outcomes[i].adopting = have.Marker != nil && have.Marker.Adopting != ""
	}
	t.tryNetwork(ring, witness)
	if len(ring) == 1 && len(nodes)+len(witnesses) > 1 {
		ring[0].outcome.Skipped = noPeer
	}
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

const (
	noPlugin = "it has no network plugin yet, so only a pod on the host's network was tried"
	noPeer   = "no other Node ran a pod, so packets between Nodes were not tried"
)

// start returns a pod only if its network is to be tried.
func (t trial) start(ctx context.Context, node Node, patience Patience, network demand) (*machine.Pod, Outcome) {
	if pod, outcome := t.early.take(ctx, node); pod != nil {
		return pod, outcome
	}
	outcome := Outcome{Host: node.Entry.Name, passed: []Stage{Kubelet}}
	want := component.NewProofPod(t.cluster, node.Entry, strings.ToLower(rand.Text()[:10]))
	if network == networkRequired {
		want.HostManifest = nil
	}
	pod, err := node.Machine.StartPod(ctx, want, patience.sandbox)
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
	case want.DualStack && !pod.AddressIPv6.IsValid():
		outcome.failIPv6Address(t.cluster.Network)
	default:
		outcome.passed, outcome.Address = append(outcome.passed, Sandbox), pod.Address
		return pod, outcome
	}
	pod.Close()
	return nil, outcome
}

// tryNetwork has each pod but the witness's reach the next one, a Service and its name.
func (t trial) tryNetwork(ring []runningPod, witness *Outcome) {
	var work sync.WaitGroup
	// Pods that all kept asking for a name would take the CPU from the CoreDNS that they wait for.
	var firstLookUp sync.Once
	giveUp := time.Now().Add(t.patience.name)
	lookUp := func(pod runningPod) (err error) {
		first := false
		firstLookUp.Do(func() { first, err = true, pod.LookUp(serviceName(t.cluster)+".", t.patience.name) })
		if first {
			return err
		}
		return pod.LookUp(serviceName(t.cluster)+".", max(time.Until(giveUp), Settled().name))
	}
	for i, pod := range ring {
		if pod.outcome != witness {
			work.Go(func() { t.try(pod, ring[(i+1)%len(ring)], lookUp) })
		}
	}
	work.Wait()
}

func (t trial) try(pod, peer runningPod, lookUp func(runningPod) error) {
	network, limit := t.cluster.Network, t.patience.network
	// The Service kubernetes has only the first family, and so may another installer's for DNS.
	dnsHasIPv6 := network.DNS != spec.DNSNone && network.ServiceCIDR.IPv6.IsValid() && !pod.outcome.adopting
	for _, next := range []struct {
		stage   Stage
		applies bool
		try     func() error
	}{
		{Reach, peer != pod, func() error { return pod.Reach(peer.Address, limit) }},
		{ReachIPv6, peer != pod && network.DualStack(), func() error { return pod.Reach(peer.AddressIPv6, limit) }},
		{Service, true, func() error { return pod.Connect(network.APIServiceAddress(), 443, limit) }},
		{Name, network.DNS != spec.DNSNone, func() error { return lookUp(pod) }},
		{ServiceIPv6, dnsHasIPv6, func() error { return pod.Connect(network.DNSAddresses()[1], 53, limit) }},
	} {
		if !next.applies {
			continue
		}
		if err := next.try(); err != nil {
			pod.outcome.failNetwork(t.cluster, next.stage, err, peer.outcome.Host)
			return
		}
		pod.outcome.passed = append(pod.outcome.passed, next.stage)
	}
}

func serviceName(cluster *spec.Cluster) string {
	return "kubernetes.default.svc." + cluster.Network.DNSDomain
}
