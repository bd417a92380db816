package reconcile

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile/internal/sitetest"
)

func TestTrustTakesAllNewHostsOfAFile(t *testing.T) {
	s, directory := newSite(t), t.TempDir()
	text := "apiVersion: keelson.dev/v1\nkind: Cluster\nname: prod\nkubernetes: {version: 1.34.3}\nhosts:\n"
	lines := map[string]string{}
	for i, name := range []string{"silent", "a", "changed", "b"} {
		address, key := showKey(t)
		if name == "silent" {
			address = hangUp(t)
		}
		_, port, _ := net.SplitHostPort(address)
		text += fmt.Sprintf("- {name: %s, address: 127.0.0.1, internalAddress: 198.51.100.%d, ssh: {port: %s}, "+
			"roles: [etcd, controlplane]}\n", name, i+1, port)
		lines[name] = knownhosts.Line([]string{address}, key) + "\n"
	}
	old := strings.Fields(lines["changed"])[0] + " ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" +
		strings.Repeat("A", 43) + "\n"
	file, hosts := filepath.Join(directory, "draft.yaml"), filepath.Join(directory, "hosts")
	wantError(t, errors.Join(os.WriteFile(file, []byte(text), 0o600), os.WriteFile(hosts, []byte(old), 0o600)), "")
	s.options.SSH.KnownHosts = hosts
	r := expect.Must(New(s.options))
	defer r.Close()
	trust := func(answer error, complaint string, names ...string) (asked []string) {
		t.Helper()
		_, err := r.TrustHosts(t.Context(), TrustOptions{File: file, Hosts: names}, func(keys []HostKey) error {
			for _, key := range keys {
				asked = append(asked, key.Host)
			}
			asked = append(asked, "?")
			return answer
		})
		wantError(t, err, complaint)
		return asked
	}

	expect.Same(t, "a b ?", strings.Join(trust(errors.New("declined"), "declined"), " "))
	expect.Same(t, old, string(expect.Must(os.ReadFile(hosts))))

	expect.Same(t, "a b ?", strings.Join(trust(nil, "silent: unreachable"), " "))
	expect.Same(t, old+lines["a"]+lines["b"], string(expect.Must(os.ReadFile(hosts))))
	expect.Same(t, 0, len(trust(nil, "silent: unreachable")))

	expect.Same(t, "b changed ?", strings.Join(trust(nil, "", "b", "changed"), " "))
	expect.Same(t, lines["a"]+lines["b"]+lines["changed"], string(expect.Must(os.ReadFile(hosts))))
}

func TestTrustBeginsWithANewBastion(t *testing.T) {
	s := newSite(t)
	address, key := showKey(t)
	s.Commit(strings.Replace(sitetest.File, "name: prod,", "name: prod, ssh: {bastion: 'me@"+address+"'},", 1))
	s.options.SSH.KnownHosts = filepath.Join(t.TempDir(), "hosts")
	r := expect.Must(New(s.options))
	defer r.Close()
	trusted, err := r.TrustHosts(t.Context(), TrustOptions{}, func([]HostKey) error { return nil })
	// Only the second round, for the hosts behind it, logs in there.
	wantError(t, err, "cp-1: bastion 127.0.0.1: SSH login refused")
	expect.Same(t, 1, len(trusted))
	expect.Same(t, knownhosts.Line([]string{address}, key)+"\n",
		string(expect.Must(os.ReadFile(s.options.SSH.KnownHosts))))
}

func hangUp(t *testing.T) (address string) {
	listener := expect.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

// showKey is an SSH server that lets nobody in.
func showKey(t *testing.T) (address string, key ssh.PublicKey) {
	return sitetest.RefusingServer(t, func() {})
}

func TestTrustTakesABastion(t *testing.T) {
	s := newSite(t)
	address, key := showKey(t)
	s.Commit(strings.Replace(sitetest.File, "name: prod,", "name: prod, ssh: {bastion: 'me@"+address+"'},", 1))
	for name, complaint := range map[string]string{
		"me@" + address: "", address: "", "127.0.0.1": "", "other": "no such bastion",
	} {
		s.options.SSH.KnownHosts = filepath.Join(t.TempDir(), "hosts")
		r := expect.Must(New(s.options))
		_, err := r.TrustHosts(t.Context(), TrustOptions{Hosts: []string{name}}, func(keys []HostKey) error {
			expect.Same(t, ssh.FingerprintSHA256(key), keys[0].Fingerprint)
			return nil
		})
		wantError(t, err, complaint)
		r.Close()
		if complaint == "" {
			expect.Same(t, knownhosts.Line([]string{address}, key)+"\n",
				string(expect.Must(os.ReadFile(s.options.SSH.KnownHosts))))
		}
	}
}

func TestBothRepositoriesAcceptNewHostKeys(t *testing.T) {
	s := newSite(t)
	address, key := showKey(t)
	s.options.Repo, s.options.State = "ssh://git@"+address+"/infra", "git+ssh://git@"+address+"/infra#state"
	for _, read := range []func(*Reconciler) error{
		func(r *Reconciler) error { _, err := r.source.Head(t.Context()); return err },
		func(r *Reconciler) error { _, err := r.store.Read(); return err },
	} {
		s.options.SSH = SSHOptions{KnownHosts: filepath.Join(t.TempDir(), "hosts"), AcceptNewHostKeys: true}
		wantError(t, read(expect.Must(New(s.options))), "refused the login as git")
		expect.Same(t, knownhosts.Line([]string{address}, key)+"\n",
			string(expect.Must(os.ReadFile(s.options.SSH.KnownHosts))))
	}
}
