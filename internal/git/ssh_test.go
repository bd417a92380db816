package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
)

// newKey has ssh-keygen write a key and its .pub file outside any repository.
func newKey(t *testing.T, kind string) (file string, signer ssh.Signer) {
	dir := repo{t, t.TempDir()}
	dir.run("", "ssh-keygen", "-t", kind, "-N", "", "-f", "key")
	text, err := os.ReadFile(dir.path("key"))
	expect.OK(t, err)
	signer, err = ssh.ParsePrivateKey(text)
	expect.OK(t, err)
	return dir.path("key"), signer
}

// serveSSH runs commands in git-shell for the user git with one key, and can be a bastion.
func serveSSH(t *testing.T, user ssh.PublicKey, hostKeys ...ssh.Signer) string {
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if meta.User() != "git" || !bytes.Equal(key.Marshal(), user.Marshal()) {
				return nil, errors.New("unknown key")
			}
			return &ssh.Permissions{}, nil
		},
	}
	for _, key := range hostKeys {
		config.AddHostKey(key)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.OK(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for channel := range channels {
					if channel.ChannelType() == "session" {
						go runGitShell(t, channel)
					} else {
						go forward(t, channel)
					}
				}
			}
		}
	}()
	return listener.Addr().String()
}

func forward(t *testing.T, opening ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(opening.ExtraData(), &to)
	far, err := new(net.Dialer).DialContext(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", to.Port))
	if err != nil {
		_ = opening.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer far.Close()
	if channel, requests, err := opening.Accept(); err == nil {
		go ssh.DiscardRequests(requests)
		go func() { _, _ = io.Copy(channel, far) }()
		_, _ = io.Copy(far, channel)
	}
}

func runGitShell(t *testing.T, opening ssh.NewChannel) {
	channel, requests, err := opening.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	var payload struct{ Command string }
	request := <-requests
	if request == nil || ssh.Unmarshal(request.Payload, &payload) != nil || request.Reply(true, nil) != nil {
		return
	}
	command := exec.CommandContext(t.Context(), "git", "shell", "-c", payload.Command)
	command.Stdout, command.Stderr = channel, channel.Stderr()
	if stdin, err := command.StdinPipe(); err == nil {
		go func() {
			defer stdin.Close()
			_, _ = io.Copy(stdin, channel)
		}()
		_ = command.Run()
	}
}

func TestOverSSH(t *testing.T) {
	r := repo{t, t.TempDir() + "/it's here!"}
	expect.OK(t, os.Mkdir(r.dir, 0o755))
	r.git("init")
	keyFile, key := newKey(t, "ed25519")
	wrongFile, wrongKey := newKey(t, "ed25519")
	_, knownKey := newKey(t, "ed25519")
	_, otherKey := newKey(t, "ecdsa")
	address := serveSSH(t, key.PublicKey(), otherKey, knownKey)
	home := repo{t, t.TempDir()}
	t.Setenv("HOME", home.dir)
	trust := func(key ssh.Signer) { home.write("hosts", knownhosts.Line([]string{address}, key.PublicKey())) }
	options := Options{
		Repo: "ssh://git@" + address + r.dir, SSHKeyFiles: []string{keyFile}, KnownHostsFile: home.path("hosts"),
	}
	source := open(t, options)

	wantError(t, headError(t, source), nil, "is unknown", "SHA256:")
	trust(wrongKey)
	wantError(t, headError(t, source), nil, "has changed")
	trust(knownKey)
	wantError(t, headError(t, source), ErrUnknownRevision)
	for _, text := range []string{"one", "two"} {
		r.commit(text)
		wantHead(t, source, text)
	}

	wrong := options
	wrong.SSHKeyFiles = []string{wrongFile}
	wantError(t, headError(t, open(t, wrong)), nil, "refused the login as git")
	wrong = options
	wrong.Repo += "/absent"
	wantError(t, headError(t, open(t, wrong)), nil, "check the path")

	home.run("", "ssh-keygen", "-p", "-a", "1", "-N", "sesame", "-f", keyFile)
	wantError(t, headError(t, open(t, options)), nil, "is encrypted")
	home.write(".ssh/config", "Host 127.0.0.1\n  User git\n  IdentityFile "+keyFile+"\n")
	options = Options{Repo: "ssh://" + address + r.dir, Passphrase: "sesame", KnownHostsFile: home.path("hosts")}
	wantHead(t, open(t, options), "two")
}

func TestShortFormAndSSHConfig(t *testing.T) {
	home := repo{t, t.TempDir()}
	t.Setenv("HOME", home.dir)
	home.write(".ssh/config", "Host forge\n  HostName %h.example.com\n  Port 2222\n  User deploy\n")
	for text, want := range map[string]string{
		"forge:ops/infra.git":       "deploy forge.example.com:2222 ops/infra.git",
		"git@[::1]:infra":           "git [::1]:22 infra",
		"ssh://git@forge:23/~/repo": "git forge.example.com:23 /~/repo",
	} {
		address, _, err := parseRemote(text)
		expect.OK(t, err)
		server, err := sshServer(address, Options{})
		expect.OK(t, err)
		if got := strings.Replace(server.String(), "@", " ", 1) + " " + address.Path; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestNewHostKeysAreAcceptedOnlyOnce(t *testing.T) {
	r := newRepo(t)
	r.commit("one")
	keyFile, key := newKey(t, "ed25519")
	_, hostKey := newKey(t, "rsa")
	address := serveSSH(t, key.PublicKey(), hostKey)
	home := repo{t, t.TempDir()}
	source := open(t, Options{
		Repo:              "ssh://git@" + address + r.dir,
		SSHKeyFiles:       []string{keyFile},
		KnownHostsFile:    home.path("hosts"),
		AcceptNewHostKeys: true,
	})
	wantHead(t, source, "one")
	line := knownhosts.Line([]string{address}, hostKey.PublicKey())
	wantFile(t, os.DirFS(home.dir), "hosts", line+"\n")

	home.write("hosts", knownhosts.Line([]string{address}, key.PublicKey()))
	wantError(t, headError(t, source), nil, "has changed", "`"+line+"`")
}

func TestAKeyInPlaceOfItsFileIsNotQuoted(t *testing.T) {
	_, err := Open(Options{
		Repo: "git@git.example.com:infra", SSHKeyFiles: []string{"-----BEGIN OPENSSH PRIVATE KEY----- swordfish"},
	})
	wantError(t, err, nil, "in place of")
	if strings.Contains(err.Error(), "swordfish") {
		t.Errorf("the key shows: %v", err)
	}
}

// The servers take one connection at a time, so one that was left open would block the next.
func TestThroughABastion(t *testing.T) {
	r, home := newRepo(t), repo{t, t.TempDir()}
	t.Setenv("HOME", home.dir)
	keyFile, key := newKey(t, "ed25519")
	_, hostKey := newKey(t, "ed25519")
	gate, address := serveSSH(t, key.PublicKey(), hostKey), serveSSH(t, key.PublicKey(), hostKey)
	home.write(".ssh/config", "Host 127.0.0.1\n  ProxyJump git@"+gate+"\n  IdentityFile "+keyFile+"\n")
	options := Options{Repo: "ssh://git@" + address + r.dir}
	wantError(t, headError(t, open(t, options)), nil, "bastion", knownhosts.Normalize(gate))
	options.AcceptNewHostKeys = true
	source := open(t, options)
	for _, text := range []string{"one", "two"} {
		r.commit(text)
		wantHead(t, source, text)
		wantHead(t, source, text)
	}
	bare := newRepo(t, "--bare")
	testRefStore(t, bare, Options{Repo: "ssh://git@" + address + bare.dir})
}
