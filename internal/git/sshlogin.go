package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kevinburke/ssh_config"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// sshLogin is who logs in where, and with what.
type sshLogin struct {
	address, user string
	// named keys go before the agent's, so that a full agent does not use up the
	// server's tries; usual ones, found in ~/.ssh, go last.
	named, usual []ssh.Signer
	// locked has the named keys that only the agent can stand in for.
	locked     []lockedKey
	knownHosts []string
}

type lockedKey struct {
	file   string
	public ssh.PublicKey
}

func newSSHLogin(address *url.URL, options Options) (*sshLogin, error) {
	// Without a home there are no defaults, and the options must do.
	home, _ := os.UserHomeDir()
	alias := address.Hostname()
	setting := sshSettings(home, alias)
	login := &sshLogin{
		address: net.JoinHostPort(strings.ReplaceAll(cmp.Or(setting("HostName"), alias), "%h", alias),
			cmp.Or(address.Port(), setting("Port"), "22")),
		user:       cmp.Or(address.User.Username(), setting("User"), localUser()),
		knownHosts: []string{options.KnownHostsFile},
	}
	if options.KnownHostsFile == "" {
		login.knownHosts = []string{filepath.Join(cmp.Or(home, "/"), ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"}
	}
	for _, file := range options.SSHKeyFiles {
		signers, err := readKey(file, options.Passphrase)
		var locked *ssh.PassphraseMissingError
		if errors.As(err, &locked) {
			login.locked = append(login.locked, lockedKey{file, locked.PublicKey})
		} else if err != nil {
			return nil, fmt.Errorf("read the SSH key %s: %w", file, err)
		}
		login.named = append(login.named, signers...)
	}
	// As for ssh, a key that nobody named is passed over when it cannot be used.
	if file := setting("IdentityFile"); file != "" {
		if below, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(home, below)
		}
		signers, _ := readKey(file, options.Passphrase)
		login.named = append(login.named, signers...)
	}
	if home != "" && len(options.SSHKeyFiles) == 0 {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			signers, _ := readKey(filepath.Join(home, ".ssh", name), options.Passphrase)
			login.usual = append(login.usual, signers...)
		}
	}
	return login, nil
}

// sshSettings reads ~/.ssh/config for one host. A file that cannot be read sets nothing.
func sshSettings(home, alias string) func(key string) string {
	var config *ssh_config.Config
	if data, err := os.ReadFile(filepath.Join(home, ".ssh", "config")); err == nil && home != "" {
		config, _ = ssh_config.DecodeBytes(data)
	}
	return func(key string) (value string) {
		if config != nil {
			value, _ = config.Get(alias, key)
		}
		return value
	}
}

func localUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "git"
}

// readKey returns the key, after its certificate if one stands beside it.
func readKey(file, passphrase string) ([]ssh.Signer, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(data)
	var locked *ssh.PassphraseMissingError
	if errors.As(err, &locked) && passphrase != "" {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(data, []byte(passphrase))
	}
	if err != nil {
		return nil, err
	}
	signers := []ssh.Signer{signer}
	if data, err := os.ReadFile(file + "-cert.pub"); err == nil {
		public, _, _, _, _ := ssh.ParseAuthorizedKey(data)
		if certificate, ok := public.(*ssh.Certificate); ok {
			if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
				signers = slices.Insert(signers, 0, certified)
			}
		}
	}
	return signers, nil
}

// config reads the known hosts afresh, so that a key trusted later counts without a restart.
func (l *sshLogin) config(ctx context.Context) (*ssh.ClientConfig, error) {
	files := slices.DeleteFunc(slices.Clone(l.knownHosts), func(file string) bool {
		_, err := os.Stat(file)
		return errors.Is(err, os.ErrNotExist)
	})
	known, err := knownhosts.NewDB(files...)
	if err != nil {
		return nil, fmt.Errorf("read the known hosts: %w", err)
	}
	return &ssh.ClientConfig{
		User: l.user,
		// One method for all keys: the client tries each kind of method only once.
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) { return l.signers(ctx), nil })},
		// Left alone, the client asks for a type of key that may not be on record.
		HostKeyAlgorithms: known.HostKeyAlgorithms(l.address),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			err := known.HostKeyCallback()(host, remote, key)
			switch {
			case knownhosts.IsHostUnknown(err):
				return fmt.Errorf("the host key of %s is unknown (%s); check that fingerprint, and add the key to %s",
					host, ssh.FingerprintSHA256(key), l.knownHosts[0])
			case knownhosts.IsHostKeyChanged(err):
				return l.keyChanged(ssh.FingerprintSHA256(key))
			}
			return err
		},
	}, nil
}

func (l *sshLogin) keyChanged(now string) error {
	return fmt.Errorf("the host key of %s has changed (now %s); if that is expected, replace its line in %s",
		l.address, now, l.knownHosts[0])
}

func (l *sshLogin) signers(ctx context.Context) []ssh.Signer {
	var standIns, others []ssh.Signer
	for _, signer := range agentSigners(ctx) {
		public := ssh.FingerprintSHA256(signer.PublicKey())
		if slices.ContainsFunc(l.locked, func(key lockedKey) bool {
			return key.public != nil && ssh.FingerprintSHA256(key.public) == public
		}) {
			standIns = append(standIns, signer)
		} else {
			others = append(others, signer)
		}
	}
	return slices.Concat(l.named, standIns, others, l.usual)
}

// agentSigners returns keys that work until ctx ends. An agent that is gone has none.
func agentSigners(ctx context.Context) []ssh.Signer {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

func (l *sshLogin) explain(err error) error {
	var mismatch *ssh.AlgorithmNegotiationError
	switch {
	case errors.As(err, &mismatch) && mismatch.What == "host key":
		return l.keyChanged("of another type")
	case !strings.Contains(err.Error(), "unable to authenticate"):
		return err
	case len(l.locked) > 0:
		return fmt.Errorf("%s refused the login as %s; the key %s is encrypted: give its passphrase, or add it to the SSH agent",
			l.address, l.user, l.locked[0].file)
	}
	return fmt.Errorf("%s refused the login as %s; name a key that may read the repository, or add one to the SSH agent", l.address, l.user)
}
