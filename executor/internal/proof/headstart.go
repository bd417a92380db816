package proof

import (
	"context"
	"sync"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/spec"
)

// HeadStart holds pods that start while their Nodes are still joining, since starting them is most of a proof.
// It only saves time: a pod that has failed or ended by then is started again. A nil one holds no pod.
type HeadStart struct {
	ctx    context.Context //nolint:containedctx // The pods outlive the step that asks for them.
	cancel context.CancelFunc

	mu   sync.Mutex
	pods map[*machine.Machine]*earlyPod
	// witnessed is set once a Node that has joined before has been given a pod.
	witnessed bool
}

type earlyPod struct {
	started chan struct{}
	cancel  context.CancelFunc
	pod     *machine.Pod
	outcome Outcome
}

// NewHeadStart keeps pods until ctx ends, or it is closed.
func NewHeadStart(ctx context.Context) *HeadStart {
	h := &HeadStart{pods: map[*machine.Machine]*earlyPod{}}
	h.ctx, h.cancel = context.WithCancel(ctx)
	return h
}

// Begin has a pod start on the Node as soon as its kubelet runs, and one on a witness.
func (h *HeadStart) Begin(cluster *spec.Cluster, node Node, witnesses []Node) {
	// Another plugin's own pods come later.
	if cluster.Network.Plugin != spec.PluginRouted || !node.takesPod(cluster) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.begin(cluster, node, AfterChange(cluster))
	if len(witnesses) > 0 && !h.witnessed {
		h.witnessed = true
		h.begin(cluster, witnesses[0], Settled())
	}
}

func (h *HeadStart) begin(cluster *spec.Cluster, node Node, patience Patience) {
	if h.pods[node.Machine] != nil || len(h.pods) > groupSize {
		return
	}
	patience.sandbox.Early = true
	ctx, cancel := context.WithCancel(h.ctx)
	early := &earlyPod{started: make(chan struct{}), cancel: cancel}
	h.pods[node.Machine] = early
	go func() {
		defer close(early.started)
		early.pod, early.outcome = trial{cluster: cluster}.start(ctx, node, patience, networkIfAny)
	}()
}

func (h *HeadStart) has(node Node) bool {
	if h == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pods[node.Machine] != nil
}

// take hands over the Node's pod, if it has one that runs. The pod then ends with ctx too.
func (h *HeadStart) take(ctx context.Context, node Node) (*machine.Pod, Outcome) {
	if h == nil {
		return nil, Outcome{}
	}
	h.mu.Lock()
	early := h.pods[node.Machine]
	delete(h.pods, node.Machine)
	h.mu.Unlock()
	if early == nil {
		return nil, Outcome{}
	}
	context.AfterFunc(ctx, early.cancel)
	<-early.started
	if early.pod != nil && !early.pod.Runs() {
		early.pod.Close()
		return nil, Outcome{}
	}
	return early.pod, early.outcome
}

// Close removes the pods that no proof has taken.
func (h *HeadStart) Close() {
	h.cancel()
	for _, early := range h.pods {
		<-early.started
		if early.pod != nil {
			early.pod.Close()
		}
	}
}
