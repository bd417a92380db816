package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"keelson.dev/keelson/test/internal/drive"
)

// reconnectEvery stands in for an informer's back-off, whose seconds would be counted against the tool.
const reconnectEvery = 100 * time.Millisecond

// nodeWatch knows which Nodes are Ready.
type nodeWatch struct {
	changed chan struct{}

	mu      sync.Mutex
	ready   map[string]bool
	lastErr error
}

// watchNodes follows the first host's API server until the turn ends, from the moment that it listens.
func watchNodes(c *drive.Cluster, kubeconfig func() string) *nodeWatch {
	w := &nodeWatch{changed: make(chan struct{}, 1)}
	ctx, server := c.Context(), apiAddress(c, first)
	var watching sync.WaitGroup
	c.Cleanup(watching.Wait)
	watching.Go(func() {
		if !w.retry(ctx, func() error { return knock(ctx, server) }) {
			return
		}
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig()))
		c.Must(err)
		config.Host = "https://" + server
		config.ServerName = "kubernetes"
		config.QPS = -1
		client, err := typedcorev1.NewForConfig(config)
		c.Must(err)
		w.retry(ctx, func() error { return w.follow(ctx, client.RESTClient()) })
	})
	return w
}

func apiAddress(c *drive.Cluster, host string) string {
	return netip.AddrPortFrom(c.Machines[host].Address, 6443).String()
}

func knock(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// retry reports whether try succeeded before ctx ended.
func (w *nodeWatch) retry(ctx context.Context, try func() error) bool {
	for err := try(); err != nil; err = try() {
		w.update(func() { w.lastErr = err })
		select {
		case <-ctx.Done():
			return false
		case <-time.After(reconnectEvery):
		}
	}
	return true
}

// follow returns why it could not go on.
func (w *nodeWatch) follow(ctx context.Context, client rest.Interface) error {
	// client-go would obey a starting server's Retry-After.
	nodes := func() *rest.Request { return client.Get().Resource("nodes").MaxRetries(0) }
	var list corev1.NodeList
	if err := nodes().Do(ctx).Into(&list); err != nil {
		return err
	}
	w.update(func() {
		w.ready, w.lastErr = map[string]bool{}, nil
		for _, node := range list.Items {
			w.ready[node.Name] = isReady(&node)
		}
	})
	events, err := nodes().Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			return fmt.Errorf("the watch failed: %v", event.Object)
		}
		w.update(func() {
			w.ready[node.Name] = isReady(node)
			if event.Type == watch.Deleted {
				delete(w.ready, node.Name)
			}
		})
	}
	return errors.New("the watch ended")
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (w *nodeWatch) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// await returns as soon as the Nodes are just these, and all Ready.
func (w *nodeWatch) await(ctx context.Context, names []string) error {
	want := map[string]bool{}
	for _, name := range names {
		want[name] = true
	}
	for {
		w.mu.Lock()
		got, lastErr := maps.Clone(w.ready), w.lastErr
		w.mu.Unlock()
		if maps.Equal(got, want) {
			return nil
		}
		select {
		case <-w.changed:
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("the Nodes' readiness is %v, want %v", got, want), lastErr, ctx.Err())
		}
	}
}
