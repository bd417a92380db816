// Package fleet stands in for a large number of hosts, to measure what Keelson
// itself spends on them. Each is an SSH server on loopback that keeps in memory
// what Keelson installs, reports it as the probe would, and answers health checks.
//
// It runs no script and opens no connection, so it says nothing of whether a change works: the lab does.
package fleet

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// servers is how many hosts, from the first, hold etcd and the control plane.
const servers = 3

const kubernetesVersion = "1.34.3"

// Fleet is a set of blank hosts, with the files that Keelson needs to reach and fill them.
type Fleet struct {
	KeyFile, KnownHosts, Artifacts string

	hosts    []*host
	at       map[string]*host
	api      *api
	services *services
}

// Start listens for each host until t ends.
func Start(t testing.TB, size int) *Fleet {
	dir := t.TempDir()
	f := &Fleet{
		KeyFile: filepath.Join(dir, "key"), KnownHosts: filepath.Join(dir, "known_hosts"),
		Artifacts: filepath.Join(dir, "artifacts"),
		at:        map[string]*host{}, api: newAPI(),
	}
	f.services = newServices(t, f)
	var known []byte
	for i := range size {
		listener := expect.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		t.Cleanup(func() { listener.Close() })
		h := newHost(f, i, listener.Addr().(*net.TCPAddr).Port)
		f.hosts, f.at[h.address.String()] = append(f.hosts, h), h
		key := expect.Must(ssh.NewSignerFromKey(newKey()))
		known = fmt.Appendln(known, knownhosts.Line([]string{listener.Addr().String()}, key.PublicKey()))
		go h.serve(listener, key)
	}
	files := map[string][]byte{
		f.KnownHosts: known, f.KeyFile: pem.EncodeToMemory(expect.Must(ssh.MarshalPrivateKey(newKey(), ""))),
	}
	for _, release := range []struct {
		project  artifact.Project
		version  spec.Version
		programs string
	}{
		{
			artifact.Kubernetes,
			expect.Must(spec.ParseVersion(kubernetesVersion)),
			"kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy",
		},
		{artifact.Etcd, spec.DefaultEtcdVersion(), "etcd etcdctl etcdutl"},
	} {
		for name := range strings.FieldsSeq(release.programs) {
			ref := artifact.Ref{Project: release.project, Version: release.version, Arch: "amd64", Name: name}
			files[filepath.Join(f.Artifacts, ref.String())] = []byte(name)
		}
	}
	for name, data := range files {
		expect.OK(t, os.MkdirAll(filepath.Dir(name), 0o700))
		expect.OK(t, os.WriteFile(name, data, 0o600))
	}
	return f
}

// ClusterFile lists the first hosts of the fleet.
func (f *Fleet) ClusterFile(size int) []byte {
	return ClusterFile(size, func(i int) string {
		return fmt.Sprintf("address: 127.0.0.1, ssh: {port: %d}, internalAddress: %s", f.hosts[i].port, Address(i))
	})
}

// ClusterFile has three control-plane hosts, and workers up to the size. place gives the keys that say where a host is.
func ClusterFile(size int, place func(i int) string) []byte {
	text := fmt.Appendf(nil, "apiVersion: keelson.dev/v1\nkind: Cluster\nname: fleet\nkubernetes: {version: %s}\n"+
		"ssh: {user: root}\nnetwork: {podCIDR: 10.128.0.0/9}\nhosts:\n", kubernetesVersion)
	for i := range size {
		roles := "worker"
		if i < servers {
			roles = "etcd, controlplane"
		}
		text = fmt.Appendf(text, "  - {name: %s, %s, roles: [%s]}\n", nameOf(i), place(i), roles)
	}
	return text
}

// Address is a host's internal address, in the range that is reserved for benchmarks. Nothing listens there.
func Address(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18, byte(i / 250), byte(1 + i%250)})
}

func nameOf(i int) string { return fmt.Sprintf("h%05d", i) }

func newKey() ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	return expect.Must(key, err)
}
