package ssh

import (
	"crypto/ed25519"
	"encoding/pem"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"keelson.dev/keelson/internal/expect"
)

// startAgent serves some useless keys and then keys.
func (f *fixture) startAgent(useless int, keys ...ed25519.PrivateKey) {
	held := agent.NewKeyring()
	for range useless {
		f.ok(held.Add(agent.AddedKey{PrivateKey: newPrivateKey()}))
	}
	for _, key := range keys {
		f.ok(held.Add(agent.AddedKey{PrivateKey: key}))
	}
	dir := expect.Must(os.MkdirTemp("", "agent")) // A test's own directory is too long a path for a socket.
	f.options.AgentSocket = filepath.Join(dir, "socket")
	listener := expect.Must(new(net.ListenConfig).Listen(f.Context(), "unix", f.options.AgentSocket))
	f.Cleanup(func() {
		_ = listener.Close()
		_ = os.Remove(dir)
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_ = agent.ServeAgent(held, conn)
			}()
		}
	}()
}

func TestNamedKeysGoBeforeTheAgent(t *testing.T) {
	f := newFixture(t)
	f.startAgent(10)
	s := f.serve(&server{})
	f.ok(f.try(f.host(s)))
	equal(f, "keys tried", s.tries.Load(), 1)
}

func TestAgent(t *testing.T) {
	f := newFixture(t)
	f.options.KeyFiles = nil
	s := f.serve(&server{})
	f.startAgent(2, f.key)
	f.ok(f.try(f.host(s)))

	f.write("config", "IdentitiesOnly yes\n")
	f.fails(f.try(f.host(s)), ErrLogin, "no key to offer")

	f.write("config", "")
	f.startAgent(10, f.key)
	f.fails(f.try(f.host(s)), ErrLogin, "too many authentication failures", "--ssh-key")

	// A public key picks one of the agent's.
	f.write("config", "IdentityFile "+f.write("pick.pub", string(ssh.MarshalAuthorizedKey(f.public))))
	f.ok(f.try(f.host(s)))
}

func TestDefaultKeyWithDeadAgent(t *testing.T) {
	f := newFixture(t)
	f.options = Options{AgentSocket: f.path("gone")}
	h := f.host(f.serve(&server{}))
	f.fails(f.try(h), ErrLogin, "no key to offer", "agent does not answer")
	f.write("id_ed25519", encodeKey(f.key))
	f.ok(f.try(h))
}

func TestRefusedLoginIsNotRepeated(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{authorized: newSigner().PublicKey()})
	f.fails(f.try(f.host(s)), ErrLogin, "ops@127.0.0.1", f.path("key"), "authorized_keys")
	equal(f, "dials", s.dials.Load(), 1)
}

func TestEncryptedKey(t *testing.T) {
	f := newFixture(t)
	f.write("key",
		string(pem.EncodeToMemory(expect.Must(ssh.MarshalPrivateKeyWithPassphrase(f.key, "", []byte("right"))))))
	s := f.serve(&server{})
	for passphrase, complaint := range map[string]string{"": "is encrypted", "guess": "passphrase is wrong"} {
		f.options.Passphrase = passphrase
		_, err := NewPool(f.options)
		f.fails(err, nil, complaint)
	}
	f.options.Passphrase = "right"
	f.ok(f.try(f.host(s)))

	f.options.Passphrase = ""
	f.startAgent(10, f.key)
	f.ok(f.try(f.host(s)))
}

func TestBadNamedFiles(t *testing.T) {
	f := newFixture(t)
	_, err := NewPool(Options{KeyFiles: []string{f.path("absent")}})
	f.fails(err, fs.ErrNotExist, "absent")
	_, err = NewPool(Options{ConfigFile: f.path("absent")})
	f.fails(err, fs.ErrNotExist, "absent")
	_, err = NewPool(Options{KeyFiles: []string{f.write("junk", "junk")}})
	f.fails(err, nil, "junk", "private key")
	_, err = NewPool(Options{KeyFiles: []string{encodeKey(f.key)}})
	f.fails(err, nil, "in place of")
	equal(f, "key in the error", strings.Contains(err.Error(), "BEGIN"), false)
}

func TestUserCertificates(t *testing.T) {
	for name, config := range map[string]string{"key-cert.pub": "", "other.pub": "CertificateFile ~/.ssh/other.pub"} {
		f := newFixture(t)
		authority := newSigner()
		f.write("config", config)
		h := f.host(f.serve(&server{authorized: newSigner().PublicKey(), authority: authority.PublicKey()}))
		f.fails(f.try(h), ErrLogin)
		f.write(name, string(ssh.MarshalAuthorizedKey(certify(authority, f.public, ssh.UserCert, "ops"))))
		f.ok(f.try(h))
	}
}

func TestIdentityAgent(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{})
	f.startAgent(0, f.key)
	socket := f.options.AgentSocket
	f.options.KeyFiles = nil
	f.write("config", "IdentityAgent none\n")
	f.fails(f.try(f.host(s)), ErrLogin, "no key to offer")

	f.options = Options{KeyFiles: []string{f.write("pick.pub", string(ssh.MarshalAuthorizedKey(f.public)))}}
	t.Setenv("VAULT_AGENT", socket)
	f.ok(os.Symlink(socket, f.path("an agent")))
	for _, value := range []string{socket, "$VAULT_AGENT", "${VAULT_AGENT}", `"~/.ssh/an agent"`} {
		f.write("config", "Host *\n  IdentityAgent "+value+"\n")
		f.ok(f.try(f.host(s)))
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{})
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	f.write("key", "\ufeff"+crlf(encodeKey(f.key)))
	f.write("known_hosts", crlf(f.read("known_hosts")))
	f.write("config", "\ufeff"+crlf("User deploy\nHost web\n  HostName 127.0.0.1\n"))
	target := s.target()
	target.Address, target.SSH.User = "web", ""
	route, err := f.pool().route(target)
	f.ok(err)
	equal(f, "route", route[0].String(), "deploy@"+s.address)
	f.ok(f.try(f.host(s)))
}
