package ssh

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// HostKey is a server's public key. The zero value is no key.
type HostKey struct{ key ssh.PublicKey }

// ParseHostKey reads a key as a .pub file, known_hosts or ssh-keyscan writes it.
func ParseHostKey(text string) (HostKey, error) {
	// The parser takes a leading host name for the options of authorized_keys, and skips it.
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return HostKey{}, errors.New(
			"not an SSH public key; expected a line such as those in /etc/ssh/ssh_host_ed25519_key.pub")
	}
	return HostKey{plainKey(key)}, nil
}

// Fingerprint is the SHA256:… form that ssh-keygen -l prints.
func (k HostKey) Fingerprint() string {
	if k.key == nil {
		return ""
	}
	return ssh.FingerprintSHA256(k.key)
}

// String is the key's type and data, which ParseHostKey reads back.
func (k HostKey) String() string {
	if k.key == nil {
		return ""
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.key)))
}

func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
