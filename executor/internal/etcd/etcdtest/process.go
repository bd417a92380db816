//go:build lab

// Package etcdtest runs etcd, and other servers from the lab's cache, on
// loopback for tests. It must start no lab and fetch nothing.
package etcdtest

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"keelson.dev/keelson/internal/pki"
)

// The releases in the lab's cache.
const (
	Etcd       = "etcd/v3.5.16"
	OldEtcd    = "etcd/v3.4.23"
	Kubernetes = "kubernetes/v1.34.3"
)

var lastAddress atomic.Uint32

// Address returns a loopback address that no other test has, so that servers
// can use their usual ports. The process ID keeps test binaries apart.
func Address() netip.Addr {
	pid := os.Getpid()
	return netip.AddrFrom4([4]byte{127, byte(1 + pid>>8%254), byte(pid), byte(lastAddress.Add(1))})
}

// Run starts a program of a release, until stop is called or the test ends.
// A test that fails shows the end of its output.
func Run(t *testing.T, release, name string, args ...string) (stop func()) {
	t.Helper()
	base, _ := os.UserCacheDir() // without one, the program is not found
	cache := cmp.Or(os.Getenv("KEELSON_LAB_CACHE"), filepath.Join(base, "keelson-lab"))
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	ctx, kill := context.WithCancel(t.Context())
	cmd := exec.CommandContext(ctx, filepath.Join(cache, "artifacts", release, "linux-amd64", name), args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stop = sync.OnceFunc(func() {
		kill()
		_ = cmd.Wait() // it reports the kill
	})
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run `go run ./test/cmd/lab setup` first", err)
	}
	t.Cleanup(func() {
		stop()
		if said, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s said:\n%s", name, said[max(0, len(said)-1500):])
		}
	})
	return stop
}

// Write puts data into a file that ends with the test, and returns its path.
func Write(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Serving issues a server's certificate for an address, and returns the paths of it and its key.
func Serving(t *testing.T, keys *pki.Keys, authority pki.Purpose, address netip.Addr) (certificate, key string) {
	t.Helper()
	leaf := pki.Leaf{
		Authority:  authority,
		CommonName: "server",
		Names:      []string{address.String()},
		Client:     true,
		Lifetime:   time.Hour,
	}
	issued, err := keys.Issue(leaf, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return Write(t, issued.Certificate), Write(t, issued.Key)
}
