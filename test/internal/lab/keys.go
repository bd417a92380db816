package lab

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh"
)

// writeEd25519Key makes a key pair, and returns its public half in authorized_keys form.
func writeEd25519Key(path string) (string, error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return "", err
	}
	return writeKey(path, key)
}

func writeECDSAKey(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	_, err = writeKey(path, key)
	return err
}

func writeKey(path string, key crypto.Signer) (string, error) {
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return "", err
	}
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
		return "", err
	}
	line := ssh.MarshalAuthorizedKey(public)
	return strings.TrimSpace(string(line)), os.WriteFile(path+".pub", line, 0o644)
}

// knownKeys maps an address to its key.
type knownKeys map[string]string

// editKnownHosts replaces the file by rename, since Keelson may be reading it.
func (c cache) editKnownHosts(ctx context.Context, edit func(knownKeys)) error {
	lock := flock.New(c.knownHosts() + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	old, err := os.ReadFile(c.knownHosts())
	if err != nil {
		return err
	}
	keys := knownKeys{}
	for line := range strings.Lines(string(old)) {
		if address, key, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			keys[address] = key
		}
	}
	edit(keys)
	var text strings.Builder
	for _, address := range slices.Sorted(maps.Keys(keys)) {
		text.WriteString(address + " " + keys[address] + "\n")
	}
	return renameio.WriteFile(c.knownHosts(), []byte(text.String()), 0o644)
}

// HostKey is the host's Ed25519 key in authorized_keys form, without a newline.
func (h *Host) HostKey() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.hostKey
}

// Trust lists the host's present key in known_hosts, in place of any other.
func (h *Host) Trust(ctx context.Context) error {
	return h.do("trust", func() error {
		return h.cache.editKnownHosts(ctx, func(keys knownKeys) { keys[h.Address.String()] = h.hostKey })
	})
}

// Untrust takes the host out of known_hosts.
func (h *Host) Untrust(ctx context.Context) error {
	return h.do("untrust", func() error { return h.untrust(ctx) })
}

func (h *Host) untrust(ctx context.Context) error {
	return h.cache.editKnownHosts(ctx, func(keys knownKeys) { delete(keys, h.Address.String()) })
}
