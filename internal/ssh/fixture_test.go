package ssh

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
)

// fixture is a user with a home directory and a key, which is named in options.
type fixture struct {
	*testing.T
	home    string
	key     ed25519.PrivateKey
	public  ssh.PublicKey
	options Options
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, home: t.TempDir(), key: newPrivateKey()}
	t.Setenv("HOME", f.home)
	f.public = expect.Must(ssh.NewPublicKey(f.key.Public()))
	f.options.KeyFiles = []string{f.write("key", encodeKey(f.key))}
	return f
}

func encodeKey(key ed25519.PrivateKey) string {
	return string(pem.EncodeToMemory(expect.Must(ssh.MarshalPrivateKey(key, ""))))
}

func (f *fixture) path(name string) string { return filepath.Join(f.home, ".ssh", name) }

func (f *fixture) read(name string) string {
	text, _ := os.ReadFile(f.path(name))
	return string(text)
}

func (f *fixture) write(name, text string) string {
	f.Helper()
	f.ok(os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	f.ok(os.WriteFile(f.path(name), []byte(text), 0o600))
	return f.path(name)
}

// stranger starts a server that takes the user's key and is not in known_hosts.
func (f *fixture) stranger(s *server) *server {
	if s.hostKeys == nil {
		s.hostKeys = []ssh.Signer{newSigner()}
	}
	if s.authorized == nil {
		s.authorized = f.public
	}
	s.listen, s.shell = cmp.Or(s.listen, "127.0.0.1:0"), cmp.Or(s.shell, "/bin/sh")
	s.sudo, s.maxSessions = cmp.Or(s.sudo, passwordlessSudo), cmp.Or(s.maxSessions, 10)
	s.start(f.T)
	return s
}

func (f *fixture) serve(s *server) *server {
	f.stranger(s)
	f.write("known_hosts", f.read("known_hosts")+knownLine(s.address, s.hostKeys[0]))
	return s
}

func knownLine(address string, key ssh.Signer) string {
	return knownhosts.Line([]string{address}, key.PublicKey()) + "\n"
}

func (f *fixture) pool() *Pool {
	f.Helper()
	pool, err := NewPool(f.options)
	f.ok(err)
	f.Cleanup(pool.Close)
	return pool
}

func (f *fixture) host(s *server) *Host { return f.pool().Host(s.target()) }

func (f *fixture) try(h *Host) error { return h.Run(f.Context(), Command{Script: "true"}) }

func (f *fixture) output(h *Host, script string) string {
	f.Helper()
	var out strings.Builder
	f.ok(h.Run(f.Context(), Command{Script: script, Stdout: &out}))
	return out.String()
}

// hang starts a script that waits for input, and returns once it is running.
func (f *fixture) hang(run func(Command) error) <-chan error {
	stdin, feed := io.Pipe()
	f.Cleanup(func() { _ = feed.Close() })
	out, stdout := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := run(Command{Script: "printf x; cat", Stdin: stdin, Stdout: stdout})
		stdout.CloseWithError(err)
		done <- err
	}()
	_, err := out.Read(make([]byte, 1))
	f.ok(err)
	return done
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err, class error, phrases ...string) {
	f.Helper()
	if err == nil || class != nil && !errors.Is(err, class) {
		f.Fatalf("got %v, want %v", err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			f.Errorf("%q lacks %q", err, phrase)
		}
	}
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func certify(authority ssh.Signer, key ssh.PublicKey, kind uint32, principal string) *ssh.Certificate {
	certificate := &ssh.Certificate{
		Key: key, CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity,
	}
	return expect.Must(certificate, certificate.SignCert(rand.Reader, authority))
}

// closedPort is a loopback port of our own on which nothing listens: that of a client's socket.
func (f *fixture) closedPort() string {
	address := listen(f.T, "127.0.0.1:0", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	conn := expect.Must(new(net.Dialer).DialContext(f.Context(), "tcp", address))
	f.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}
