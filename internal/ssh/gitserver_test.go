package ssh

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func (f *fixture) gitServer(address string) *GitServer {
	host, port, _ := net.SplitHostPort(address)
	return expect.Must(NewGitServer(f.options, "git", host, port))
}

func TestGitLoginThroughABastion(t *testing.T) {
	f := newFixture(t)
	s, gate := f.stranger(&server{}), f.stranger(&server{})
	f.write("config", "Host forge\n HostName 127.0.0.1\n HostKeyAlias pinned\n ProxyJump "+gate.address+
		"\nHost *\n UserKnownHostsFile ~/.ssh/hosts\n")
	forge := f.gitServer(fmt.Sprint("forge:", s.target().SSH.Port))
	// The line in each error is the whole remedy.
	for range 2 {
		_, err := forge.Login(t.Context())
		f.fails(err, ErrHostKey, "is unknown", f.path("hosts"))
		equal(f, "names keelson trust", strings.Contains(err.Error(), "keelson trust"), false)
		f.write("hosts", f.read("hosts")+strings.Split(err.Error(), "`")[1]+"\n")
	}
	equal(f, "known hosts", f.read("hosts"), knownLine(gate.address, gate.hostKeys[0])+"pinned"+keyText(s.hostKeys[0]))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client, err := forge.Login(ctx)
	f.ok(err)
	_, err = client.NewSession()
	f.ok(err)
	equal(f, "bastion logins", gate.logins.Load(), 2)
	cancel()
	f.fails(client.Wait(), nil)
}

func TestGitRemediesDoNotNameTheClusterFile(t *testing.T) {
	f := newFixture(t)
	closed := f.serve(&server{authorized: newSigner().PublicKey()})
	f.write("config",
		"Host *\n HostName 127.0.0.1\nHost command\n ProxyCommand nc\nHost jumped\n ProxyJump "+closed.address+"\n")
	for address, remedy := range map[string]string{
		closed.address: "a key that may read the repository",
		"jumped:1":     "the user in ProxyJump",
		"command:1":    "https:// URL",
		listen(t, "127.0.0.1:0", func(net.Conn) {}): "the server's SSH port",
	} {
		_, err := f.gitServer(address).Login(t.Context())
		f.fails(err, nil, remedy)
		equal(f, err.Error(), strings.Contains(err.Error(), "ssh.user") ||
			strings.Contains(err.Error(), "ssh.bastion"), false)
	}
}
