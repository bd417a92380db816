//go:build lab

package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/expect"
)

// startControllers runs the real controllers of DaemonSets and Deployments.
func startControllers(t *testing.T, config Config) {
	t.Helper()
	client := config.TLS().Certificates
	if len(client) == 0 {
		client = []tls.Certificate{*expect.Must(config.TLS().GetClientCertificate(&tls.CertificateRequestInfo{}))}
	}
	write := func(kind string, der []byte) string {
		return etcdtest.Write(t, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	kubeconfig := fmt.Appendf(nil, `
current-context: it
contexts: [{name: it, context: {cluster: it, user: it}}]
clusters: [{name: it, cluster: {server: "https://%s", insecure-skip-tls-verify: true}}]
users: [{name: it, user: {client-certificate: %q, client-key: %q}}]`, net.JoinHostPort(config.TLS().ServerName, "6443"),
		write("CERTIFICATE", client[0].Certificate[0]),
		write("PRIVATE KEY", expect.Must(x509.MarshalPKCS8PrivateKey(client[0].PrivateKey))))
	etcdtest.Run(t, etcdtest.Kubernetes, "kube-controller-manager", "--kubeconfig", etcdtest.Write(t, kubeconfig),
		"--secure-port=0", "--leader-elect=false", "--controllers=daemonset,deployment,replicaset")
}

// playKubelets schedules, starts and ends the pods of kube-system, until the test ends. A pod of a Deployment goes to
// the first of the Nodes that is not cordoned. One whose image is "broken" never gets ready.
func (f *fixture) playKubelets(nodes ...string) {
	pods := f.typed.CoreV1().Pods(metav1.NamespaceSystem)
	// A write that fails is tried again in the next round.
	tend := func(ctx context.Context, pod corev1.Pod) {
		switch {
		case pod.DeletionTimestamp != nil:
			_ = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		case pod.Spec.NodeName == "":
			target := nodeOf(pod)
			for _, name := range nodes {
				if node, _, _ := f.Node(ctx, name); target == "" && !node.Cordoned {
					target = name
				}
			}
			_ = pods.Bind(ctx, &corev1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: target},
			}, metav1.CreateOptions{})
		case !podReady(pod) && !strings.HasPrefix(pod.Spec.Containers[0].Image, "broken"):
			const ready = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
			_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(ready), byOthers, "status")
		}
	}
	ctx := f.t.Context()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if listed, err := pods.List(ctx, metav1.ListOptions{}); err == nil {
				for _, pod := range listed.Items {
					tend(ctx, pod)
				}
			}
		}
	}()
}
