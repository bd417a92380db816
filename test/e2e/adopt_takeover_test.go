//go:build lab

package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// takeover is what the users of another installer's cluster have in it, and must not notice an adoption by.
type takeover struct {
	c                 *drive.Cluster
	kubeconfig, token string
	// servers are the hosts with an API server.
	servers []string
	// uids has each Node's, and stamp is what the pod with the local volume wrote at its first start.
	uids, stamp string
}

const (
	anywhere    = "tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]"
	readerRoles = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
  rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
  roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: reader, namespace: default}]}
`
	keeper = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: kept}
spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], local: {path: /var/lib/rook/kept},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [
    {key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: kept}
spec: {volumeName: kept, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: keeper}
spec:
  selector: {matchLabels: {app: keeper}}
  template:
    metadata: {labels: {app: keeper}}
    spec: {terminationGracePeriodSeconds: 1, volumes: [{name: kept, persistentVolumeClaim: {claimName: kept}}],
      containers: [{name: keeper, image: %q, volumeMounts: [{name: kept, mountPath: /kept}],
        command: [sh, -c, "[ -s /kept/stamp ] || hostname >/kept/stamp; cat /kept/stamp; exec sleep 99999"]}]}
`
)

// moveIn gives the cluster a Secret, a token, a workload behind a budget, and one with a local volume on a worker.
func moveIn(c *drive.Cluster, kubeconfig string, servers []string, worker string) *takeover {
	c.Helper()
	c.UseKubeconfig(kubeconfig)
	c.On(worker, "mkdir -p /var/lib/rook/kept")
	c.Create(strings.Join([]string{
		readerRoles, fmt.Sprintf(keeper, worker, lab.BusyboxImage), web("guarded", 2, anywhere), budget("guarded"),
	}, "\n---\n"))
	createSecret(c)
	o := &takeover{c: c, kubeconfig: kubeconfig, servers: slices.Clone(servers)}
	o.token = c.Kubectl("create", "token", "reader", "--duration", "3h")
	available(c, "keeper", 1)
	o.uids, o.stamp = nodeUIDs(c), c.Kubectl("exec", "deploy/keeper", "--", "cat", "/kept/stamp")
	o.works()
	return o
}

func nodeUIDs(c *drive.Cluster) string {
	return c.Kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name}={.metadata.uid}{"\n"}{end}`)
}

// oldClient has the old credentials for one API server.
type oldClient struct{ admin, reader *kubernetes.Clientset }

func (o *takeover) clientOf(server string) oldClient {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(o.kubeconfig))
	o.c.Must(err)
	config.Host = "https://" + netip.AddrPortFrom(o.c.Machines[server].Address, 6443).String()
	config.QPS, config.Timeout = -1, 3*time.Second
	byToken := rest.AnonymousClientConfig(config)
	byToken.BearerToken = o.token
	return oldClient{kubernetes.NewForConfigOrDie(config), kubernetes.NewForConfigOrDie(byToken)}
}

func (c oldClient) ready(ctx context.Context) error {
	return c.admin.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

var (
	errWrongSecret = errors.New("the Secret has changed")
	etcdsError     = regexp.MustCompile("etcdserver|rpc error")
)

func (c oldClient) readSecret(ctx context.Context) error {
	for who, client := range map[string]*kubernetes.Clientset{"kubeconfig": c.admin, "token": c.reader} {
		secret, err := client.CoreV1().Secrets("default").Get(ctx, "word", metav1.GetOptions{})
		if err == nil && string(secret.Data["word"]) != "swordfish" {
			err = errWrongSecret
		}
		if err != nil {
			return fmt.Errorf("with the old %s: %w", who, err)
		}
	}
	return nil
}

// refusal gives what is wrong with a server that is ready. One that is down, or still starting, has no fault.
func (c oldClient) refusal(ctx context.Context) error {
	if err := c.ready(ctx); err != nil {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return err
		}
		return nil
	}
	err := c.readSecret(ctx)
	// A server stays ready for a moment after its etcd has begun to stop.
	undecrypted := apierrors.IsInternalError(err) && !etcdsError.MatchString(err.Error())
	if (undecrypted || errors.Is(err, errWrongSecret) || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) ||
		apierrors.IsNotFound(err)) && c.ready(ctx) == nil {
		return err
	}
	return nil
}

// guardedPods counts those that are ready, and not on their way out.
func (c oldClient) guardedPods(ctx context.Context) (ready int, err error) {
	list, err := c.admin.CoreV1().Pods("default").List(ctx, metav1.ListOptions{LabelSelector: "app=guarded"})
	if err != nil {
		return 0, err
	}
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			ready++
		}
	}
	return ready, nil
}

// works waits until the workloads, their volume, DNS and the old credentials work.
func (o *takeover) works() {
	c := o.c
	c.Helper()
	for _, server := range o.servers {
		client := o.clientOf(server)
		c.Eventually("the Secret through "+server, func() error { return client.readSecret(c.Context()) })
	}
	available(c, "guarded", 2)
	c.Shows(o.stamp, "logs", "deploy/keeper")
	reaches(c, "keeper", "guarded")
}

// during runs work under continuous writes, while every API server is tried with the old credentials and the budget
// is watched. Afterwards all must work, on the same Nodes.
func (o *takeover) during(t *testing.T, work func()) {
	t.Helper()
	c := o.c
	writer := c.KeepWritingAs(o.kubeconfig, o.servers...)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var watchers sync.WaitGroup
	faults := make([]map[string]bool, len(o.servers))
	for i, server := range o.servers {
		client := o.clientOf(server)
		faults[i] = map[string]bool{}
		watchers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(400 * time.Millisecond) {
				if err := client.refusal(ctx); err != nil {
					faults[i][err.Error()] = true
				}
				if ready, err := client.guardedPods(ctx); err == nil && ready == 0 {
					faults[i]["the budget is broken: no pod is ready"] = true
				}
			}
		})
	}
	work()
	o.works()
	stop()
	watchers.Wait()
	for i, server := range o.servers {
		if len(faults[i]) > 0 {
			t.Errorf("through %s: %s", server, strings.Join(slices.Sorted(maps.Keys(faults[i])), "; "))
		}
	}
	writer.Check()
	now := nodeUIDs(c)
	for _, node := range strings.Fields(o.uids) {
		if !strings.Contains(now, node) {
			t.Errorf("the Node %s is gone; there are\n%s", node, now)
		}
	}
}

// forgetNode is for a host that a story removes.
func (o *takeover) forgetNode(name string) {
	o.servers = slices.DeleteFunc(o.servers, func(server string) bool { return server == name })
	o.uids = strings.Join(slices.DeleteFunc(strings.Fields(o.uids), func(node string) bool {
		return strings.HasPrefix(node, name+"=")
	}), "\n")
}
