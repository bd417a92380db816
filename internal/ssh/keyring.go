package ssh

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/input"
)

// keyring reads identity files. It reads them again for each login, so that
// renewed keys and certificates are used, but decrypts each version only once.
type keyring struct {
	named, defaults []string
	passphrase      string

	mu     sync.Mutex
	parsed map[string]identity
}

// identity is a key file. Without a signer, only the agent can use it.
type identity struct {
	text   []byte
	public ssh.PublicKey
	signer ssh.Signer
	// err says why there is no signer.
	err error
}

func newKeyring(options Options, home string, allowLocked bool) (*keyring, error) {
	k := &keyring{passphrase: options.Passphrase, parsed: map[string]identity{}}
	if home != "" {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			k.defaults = append(k.defaults, filepath.Join(home, ".ssh", name))
		}
	}
	for _, file := range options.KeyFiles {
		file = expandHome(file, home)
		if id := k.read(file); id.err != nil && (id.public == nil || !allowLocked) {
			return nil, id.err
		}
		k.named = append(k.named, file)
	}
	return k, nil
}

func (k *keyring) read(file string) identity {
	text, err := input.ReadFile(file, input.Small)
	if err != nil {
		if strings.Contains(file, "PRIVATE KEY") {
			return identity{
				err: errors.New("an SSH key was given in place of its file's name; write it to a file and name that"),
			}
		}
		return identity{err: fmt.Errorf("read the SSH key: %w", err)}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	id, ok := k.parsed[file]
	if !ok || !bytes.Equal(id.text, text) {
		id = k.parse(file, text)
		id.text = text
		k.parsed[file] = id
	}
	return id
}

func (k *keyring) parse(file string, text []byte) identity {
	text = input.Text(text)
	signer, err := ssh.ParsePrivateKey(text)
	if err == nil {
		return identity{public: signer.PublicKey(), signer: signer}
	}
	locked, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if !encrypted {
		if public, err := readPublicKey(file); err == nil {
			return identity{
				public: public,
				err:    fmt.Errorf("SSH key %s is a public key; name the private one, or add that to the agent", file),
			}
		}
		// A key on a hardware token cannot be parsed here, yet works through the agent.
		public, _ := readPublicKey(file + ".pub")
		return identity{
			public: public, err: fmt.Errorf("SSH key %s: %w; name a private key in OpenSSH or PEM format", file, err),
		}
	}

	id := identity{
		public: locked.PublicKey,
		err:    fmt.Errorf("SSH key %s is encrypted; set KEELSON_SSH_PASSPHRASE, or add it to the agent", file),
	}
	if id.public == nil {
		id.public, _ = readPublicKey(file + ".pub")
	}
	if k.passphrase == "" {
		return id
	}
	switch signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(k.passphrase)); {
	case err == nil:
		return identity{public: signer.PublicKey(), signer: signer}
	case errors.Is(err, x509.IncorrectPasswordError):
		id.err = fmt.Errorf(
			"SSH key %s: the passphrase is wrong; correct KEELSON_SSH_PASSPHRASE, or add the key to the agent", file)
	default:
		id.err = fmt.Errorf("SSH key %s: %w; add it to the agent instead", file, err)
	}
	return id
}

func readPublicKey(file string) (ssh.PublicKey, error) {
	text, err := input.ReadFile(file, input.Small)
	if err != nil {
		return nil, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(text)
	return key, err
}
