//go:build lab

package rook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"keelson.dev/keelson/internal/cephtest"
)

// Pool is the pool that Put and Get use.
const Pool = "data"

// T is the part of a test that the controller needs.
type T interface {
	cephtest.T
	Logf(format string, args ...any)
}

// Options lay out a Rook cluster.
type Options struct {
	// Namespace and Name are the CephCluster's, and default to "rook-ceph".
	Namespace, Name string
	// OSDs are IDs by Node, and Monitors are Nodes by a monitor's letter.
	OSDs     map[string][]int
	Monitors map[string]string
	// Size and MinSize are the pool's, and default to 2 and 1.
	Size, MinSize int

	// OperatorNamespace defaults to Namespace.
	OperatorNamespace string
	// OperatorNode pins the operator and the toolbox to a Node, whatever its taints.
	OperatorNode string
	// Toolbox adds rook-ceph-tools, and Template adds OpenShift Data Foundation's ocs-osd-removal.
	Toolbox, Template bool
	// FailoverAfter is how long a monitor may be out of the quorum. It defaults to 10 s.
	FailoverAfter time.Duration
}

// Rook is a running controller. There can be one in a lab at a time.
type Rook struct {
	// Ceph is the real cluster. Commands that a test runs through it are not among the events.
	Ceph *cephtest.Cluster

	options Options
	config  *rest.Config
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	life    context.Context
	workers sync.WaitGroup

	deployments *mirror[*appsv1.Deployment]
	pods        *mirror[*corev1.Pod]
	nodes       *mirror[*corev1.Node]

	mu        sync.Mutex
	daemons   map[string]*daemon
	events    Events
	mostDown  int
	failovers failovers

	purging sync.Mutex

	reporting sync.Mutex
	frozen    bool
	override  *health
	reported  string
}

// Start installs Rook's resources with a kubeconfig's text, and returns when
// every pod is ready and Ceph is healthy. The controller ends with t.
func Start(t T, kubeconfig string, options Options) *Rook {
	t.Helper()
	options.Namespace, options.Name = cmp.Or(options.Namespace, "rook-ceph"), cmp.Or(options.Name, "rook-ceph")
	options.OperatorNamespace = cmp.Or(options.OperatorNamespace, options.Namespace)
	options.Size, options.MinSize = cmp.Or(options.Size, 2), cmp.Or(options.MinSize, 1)
	options.FailoverAfter = cmp.Or(options.FailoverAfter, 10*time.Second)
	monitors := slices.Sorted(maps.Keys(options.Monitors))
	if len(monitors) == 0 {
		t.Fatalf("Rook needs a monitor: set Options.Monitors")
	}

	ceph := cephtest.Start(t, cephtest.Options{Monitors: monitors, OSDs: options.OSDs})
	life, end := context.WithCancel(context.Background())
	r := &Rook{Ceph: ceph, options: options, life: life, daemons: map[string]*daemon{}}
	r.failovers.last = monitors[len(monitors)-1][0]
	t.Cleanup(func() {
		end()
		r.workers.Wait()
		if test, ok := t.(interface{ Failed() bool }); ok && test.Failed() {
			t.Logf("Rook's events:\n%s", r.Events())
		}
	})
	if err := r.start(t.Context(), kubeconfig); err != nil {
		t.Fatalf("start Rook: %v", err)
	}
	r.Reset()
	return r
}

func (r *Rook) start(ctx context.Context, kubeconfig string) error {
	if err := r.connect(kubeconfig); err != nil {
		return err
	}
	if err := r.serve(); err != nil {
		return err
	}
	r.watch()
	// A new definition is served only after a moment.
	if err := cephtest.Await(ctx, r.install); err != nil {
		return err
	}
	for id, node := range r.options.Monitors {
		if err := r.deploy(ctx, &daemon{kind: monitor, id: id, node: node}); err != nil {
			return err
		}
	}
	for node, ids := range r.options.OSDs {
		for _, id := range ids {
			if err := r.deploy(ctx, &daemon{kind: osd, id: strconv.Itoa(id), node: node}); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(r.publishMonitors(ctx),
		r.Ceph.CreatePool(ctx, Pool, r.options.Size, r.options.MinSize)); err != nil {
		return err
	}
	r.every(time.Second, r.report)
	r.every(500*time.Millisecond, r.operate)
	r.every(time.Second, r.failOver)
	r.every(500*time.Millisecond, r.noticePurges)
	return r.WaitHealthy(ctx)
}

func (r *Rook) connect(kubeconfig string) (err error) {
	if r.config, err = clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig)); err != nil {
		return err
	}
	r.config.QPS, r.config.WarningHandler = -1, rest.NoWarnings{}
	if r.kube, err = kubernetes.NewForConfig(r.config); err != nil {
		return err
	}
	r.dynamic, err = dynamic.NewForConfig(r.config)
	return err
}

func (r *Rook) install(ctx context.Context) error {
	err := create(ctx, r, "definition", definition{"ceph.rook.io", "CephCluster", "cephclusters"})
	if r.options.Template {
		err = errors.Join(err,
			create(ctx, r, "definition", definition{"template.openshift.io", "Template", "templates"}))
	}
	return errors.Join(err, create(ctx, r, "cluster", clusterValues{
		Options: r.options, Namespaces: r.namespaces(), FSID: r.Ceph.FSID, Image: Image, User: adminUser, Key: adminKey,
	}))
}

func (r *Rook) namespaces() []string {
	return slices.Compact([]string{r.options.Namespace, r.options.OperatorNamespace})
}

// WaitHealthy waits until every Deployment has a ready pod, every daemon runs, and Ceph is healthy.
func (r *Rook) WaitHealthy(ctx context.Context) error {
	err := cephtest.Await(ctx, func(ctx context.Context) error {
		ready := map[string]bool{}
		for _, namespace := range r.namespaces() {
			list, err := r.kube.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for _, d := range list.Items {
				ready[d.Name] = isReady(&d)
				if !ready[d.Name] {
					return fmt.Errorf("%s is not ready", d.Name)
				}
			}
		}
		for _, d := range r.snapshot() {
			if !d.adopted || !r.Ceph.Running(d.name()) || !ready["rook-ceph-exporter-"+d.node] {
				return fmt.Errorf("%s or its exporter is not running", d.name())
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := r.Ceph.WaitHealthy(ctx); err != nil {
		return err
	}
	return r.report(ctx)
}

func isReady(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration == d.Generation && d.Status.ReadyReplicas > 0
}

// Put writes an object to the pool.
func (r *Rook) Put(ctx context.Context, object string, data []byte) error {
	return r.Ceph.Put(ctx, Pool, object, data)
}

// Get reads an object from the pool.
func (r *Rook) Get(ctx context.Context, object string) ([]byte, error) {
	return r.Ceph.Get(ctx, Pool, object)
}

// every repeats work until the test ends. Errors are usual, as tests stop hosts, so they are only recorded.
func (r *Rook) every(period time.Duration, work func(context.Context) error) {
	r.workers.Go(func() {
		for last := ""; pause(r.life, period); {
			ctx, cancel := context.WithTimeout(r.life, time.Minute)
			err := work(ctx)
			cancel()
			if err != nil && err.Error() != last && r.life.Err() == nil {
				last = err.Error()
				r.record(Event{Kind: Problem, Subject: last})
			}
		}
	})
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
