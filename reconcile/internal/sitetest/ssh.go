package sitetest

import (
	"crypto/ed25519"
	"net"
	"os"
	"testing"

	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
)

// RefusingServer is an SSH server that lets nobody in.
func RefusingServer(t *testing.T, called func()) (address string, key ssh.PublicKey) {
	signer := expect.Must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
			return nil, os.ErrPermission
		},
	}
	config.AddHostKey(signer)
	listener := expect.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			called()
			_, _, _, _ = ssh.NewServerConn(conn, config)
		}
	}()
	return listener.Addr().String(), signer.PublicKey()
}
