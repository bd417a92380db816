package ssh

import (
	"fmt"
	"net"
	"strings"

	"github.com/skeema/knownhosts"
)

// trustRemedy says how to record key. `keelson trust` knows only the cluster's hosts and their bastions.
func (h hop) trustRemedy(key HostKey) string {
	file := h.knownHostsFiles[0]
	byHand := fmt.Sprintf("make `%s %s` its line in %s", knownhosts.Normalize(h.knownAs()), key, file)
	switch {
	case h.forGit:
		return byHand
	case h.bastion:
		// With the port, it cannot be taken for a host at the same address.
		name := net.JoinHostPort(h.alias, h.port)
		if strings.HasPrefix(name, "[") {
			name = "'" + name + "'"
		}
		return fmt.Sprintf("run `keelson trust %s` or %s", name, byHand)
	}
	return fmt.Sprintf("run `keelson trust %s` or add the key to %s", h.alias, file)
}

// remedies are those that depend on what a server is for.
type remedies struct{ noKeys, wrongKey, cutOff, noHandshake, proxyCommand string }

func (h hop) remedies() remedies {
	r := remedies{
		noKeys:       "set PubkeyAuthentication yes in its sshd_config",
		wrongKey:     "check ssh.user and that user's authorized_keys, or name a key with --ssh-key",
		cutOff:       "check ssh.user, and name the right key with --ssh-key",
		noHandshake:  "check that sshd listens there and the host has finished booting",
		proxyCommand: "use ProxyJump or ssh.bastion",
	}
	if !h.forGit {
		return r
	}
	r.proxyCommand = "use ProxyJump, or the repository's https:// URL"
	if h.bastion {
		r.wrongKey = "check the user in ProxyJump and that user's authorized_keys, or name a key with --ssh-key"
		r.cutOff = "check the user in ProxyJump, and name the right key with --ssh-key"
		return r
	}
	r.noKeys = "use the repository's https:// URL with a token"
	r.wrongKey = "check the user in the URL, and name a key that may read the repository with --ssh-key, " +
		"or add one to the agent"
	r.cutOff = r.wrongKey
	r.noHandshake = "check that the URL has the server's SSH port"
	return r
}
