package reconcile

import (
	"crypto/ed25519"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// showKey is an SSH server that lets nobody in.
func showKey(t *testing.T) (address string, key ssh.PublicKey) {
	signer := must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, os.ErrPermission }}
	config.AddHostKey(signer)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _, _, _ = ssh.NewServerConn(conn, config)
		}
	}()
	return listener.Addr().String(), signer.PublicKey()
}

func TestTrustTakesABastion(t *testing.T) {
	s := newSite(t)
	address, key := showKey(t)
	s.commit(strings.Replace(siteFile, "name: prod,", "name: prod, ssh: {bastion: 'me@"+address+"'},", 1))
	for name, complaint := range map[string]string{"me@" + address: "", address: "", "127.0.0.1": "", "other": "no such bastion"} {
		s.options.SSH.KnownHosts = filepath.Join(t.TempDir(), "hosts")
		r := must(New(s.options))
		wantError(t, r.Trust(t.Context(), name, func(_, fingerprint string) error {
			same(t, ssh.FingerprintSHA256(key), fingerprint)
			return nil
		}), complaint)
		r.Close()
		if complaint == "" {
			same(t, knownhosts.Line([]string{address}, key)+"\n", string(must(os.ReadFile(s.options.SSH.KnownHosts))))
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
		wantError(t, read(must(New(s.options))), "refused the login as git")
		same(t, knownhosts.Line([]string{address}, key)+"\n", string(must(os.ReadFile(s.options.SSH.KnownHosts))))
	}
}
