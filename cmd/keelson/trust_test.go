package main

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
)

func newSigner() ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil)
	return expect.Must(ssh.NewSignerFromKey(private))
}

// presenting is an SSH server on loopback that shows its key.
func presenting(t *testing.T, key ssh.Signer) *net.TCPAddr {
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	listener := expect.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _, _, _ = ssh.NewServerConn(conn, config)
			conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr)
}

func TestAChangedKeyIsReplacedOnlyByItsFingerprintOrAtATerminal(t *testing.T) {
	b := newWorkbench(t)
	old, key := newSigner().PublicKey(), newSigner()
	address := presenting(t, key)
	b.write(".ssh/config", fmt.Appendf(nil, "Host *\nHostName 127.0.0.1\nPort %d\n", address.Port))
	line := func(key ssh.PublicKey) string { return knownhosts.Line([]string{address.String()}, key) + "\n" }
	was, is := ssh.FingerprintSHA256(old), ssh.FingerprintSHA256(key.PublicKey())
	known := func() string { return string(expect.Must(os.ReadFile(b.path(".ssh/known_hosts")))) }
	changed := "is intercepting the connection.\n  old: " + was + "\n  new: " + is

	for _, c := range []struct {
		before, command string
		code            exitCode
		says            string
	}{
		{"", "trust w-1 --yes", exitDone, "is trusted"},
		{line(key.PublicKey()), "trust w-1 --yes", exitDone, "is trusted"},
		{line(old), "trust w-1 --yes", exitRefused, changed},
		{line(old), "trust w-1 w-2 --yes", exitRefused, "--fingerprint"},
		{line(old), "trust w-1 --yes --accept-new-host-keys", exitRefused, changed},
		{line(old), "trust w-1 --yes --fingerprint " + was, exitRefused, "has the key " + is},
		{"@cert-authority " + line(old), "trust w-1 --yes", exitRefused, was + " (an authority)"},
		{line(old), "trust w-1 --fingerprint " + is, exitDone, "known_hosts had " + was},
	} {
		b.write(".ssh/known_hosts", []byte(c.before))
		if code, said := b.run(c.command); code != c.code || !strings.Contains(said, c.says) {
			t.Errorf("`%s` ends with %d:\n%s", c.command, code, said)
		}
		expect.Same(t, map[exitCode]string{exitDone: line(key.PublicKey()), exitRefused: c.before}[c.code], known())
	}

	b.write(".ssh/known_hosts", []byte(line(old)))
	d := startDialogue(t, b.dir, "trust", "w-1", "--yes", "--repo", "repo")
	d.sees("The key of w-1 has changed")
	d.sees("old: " + was)
	d.sees("new: " + is)
	d.answers(`Type "yes" to go on: `, "yes\n")
	d.ends(exitDone, "is trusted")
	expect.Same(t, line(key.PublicKey()), known())
}
