//go:build lab

package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
)

// TestAgainstAPIServer shares one real API server among its parts. There is no
// kubelet or controller manager, so the parts write what those would.
func TestAgainstAPIServer(t *testing.T) {
	config := startServer(t)
	for name, part := range map[string]func(*testing.T, *fixture){
		"meta ownership":    testMetaOwnership,
		"cordon ownership":  testCordonOwnership,
		"node life":         testNodeLife,
		"leases":            testLeases,
		"outage":            testOutage,
		"drain":             testDrain,
		"drain a dead node": testDrainDeadNode,
		"roll pods":         testRollPods,
		"rewrite secrets":   testRewriteSecrets,
		"root CA":           testRootCA,
		"apply and drift":   testApplyAndDrift,
		"definitions first": testDefinitionsFirst,
		"evict a namesake":  testEvictionSparesANamesake,
		"few requests":      testFewRequests,
		"standard kinds":    testStandardKinds,
		"take over":         testTakeOver,
		"let go":            testLetGo,
		"replace a Job":     testReplaceJob,
		"dependents":        testDependents,
		"secret":            testSecret,
		"refused objects":   testRefusedObjects,
		"built-in objects":  testBuiltin,
		"leaked address":    testLeakedAddress,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			part(t, connect(t, config))
		})
	}
}

func startServer(t *testing.T) Config {
	t.Helper()
	keys, err := pki.New("test", time.Now())
	expect.OK(t, err)
	config, _ := startAPIServer(t, keys, startStore(t))
	return config
}

// startStore gives the address and port of a new etcd, which has no TLS.
func startStore(t *testing.T) string {
	t.Helper()
	address := etcdtest.Address().String()
	store := "http://" + address + ":2379"
	etcdtest.Run(t, etcdtest.Etcd, "etcd", "--data-dir", t.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", "http://"+address+":2380")
	return address + ":2379"
}

func startAPIServer(t *testing.T, keys *pki.Keys, store string, flags ...string) (_ Config, stop func()) {
	t.Helper()
	address := etcdtest.Address()
	certificate, key := etcdtest.Serving(t, keys, pki.KubernetesCA, address)
	signer := etcdtest.Write(t, []byte(keys.Rings[pki.ServiceAccount].Current.Private))
	flags = append(flags, "--etcd-servers", "http://"+store,
		"--bind-address", address.String(), "--advertise-address", address.String(), "--endpoint-reconciler-type=none",
		"--tls-cert-file", certificate, "--tls-private-key-file", key,
		"--client-ca-file", etcdtest.Write(t, keys.Rings[pki.KubernetesCA].Bundle()), "--authorization-mode=Node,RBAC",
		"--service-account-issuer=test", "--service-account-key-file", signer,
		"--service-account-signing-key-file", signer,
		"--service-cluster-ip-range=10.96.0.0/12", "--disable-admission-plugins=ServiceAccount")
	stop = etcdtest.Run(t, etcdtest.Kubernetes, "kube-apiserver", flags...)

	leaf := pki.Leaf{
		Authority: pki.KubernetesCA, CommonName: "keelson", Group: "system:masters", Client: true, Lifetime: time.Hour,
	}
	secure, err := keys.ClientTLS(leaf, time.Now())
	expect.OK(t, err)
	secure.ServerName = address.String()
	config := Config{
		TLS: func() *tls.Config { return secure },
		Dial: func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address.String()+":6443")
		},
	}
	f := connect(t, config)
	expect.OK(t, retry(f.ctx, "wait for the API server", func(ctx context.Context) error {
		return f.typed.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}))
	return config, stop
}

// fixture is a client whose link a test can break.
type fixture struct {
	*Client
	t       *testing.T
	ctx     context.Context
	down    atomic.Bool
	refused atomic.Int32
}

func connect(t *testing.T, config Config) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx}
	client, err := New(Config{TLS: config.TLS, Dial: func(ctx context.Context) (net.Conn, error) {
		if f.down.Load() {
			f.refused.Add(1)
			return nil, errors.New("the tunnel is down")
		}
		return config.Dial(ctx)
	}})
	expect.OK(t, err)
	t.Cleanup(client.Close)
	f.Client = client
	return f
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

// brief is the deadline of a call that cannot succeed.
const brief = 1500 * time.Millisecond

func (f *fixture) briefly() context.Context {
	ctx, cancel := context.WithTimeout(f.ctx, brief)
	f.t.Cleanup(cancel)
	return ctx
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	expect.OK(f.t, retry(f.ctx, "wait until "+what, func(context.Context) error {
		if !holds() {
			return retryable("not so")
		}
		return nil
	}))
}

// wantRequests counts what a call sends.
func (f *fixture) wantRequests(want int, call func()) {
	f.t.Helper()
	var sent atomic.Int32
	untraced := f.ctx
	f.ctx = httptrace.WithClientTrace(f.ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Add(1) }})
	call()
	f.ctx = untraced
	if int(sent.Load()) != want {
		f.t.Errorf("%d requests were sent, want %d", sent.Load(), want)
	}
}

func background(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

// byOthers marks a write that is not Keelson's.
var byOthers = metav1.PatchOptions{FieldManager: "kubectl"}
