//go:build lab

package shipping

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/ssh"
)

// serve runs a program until the test ends, and returns once it has said that it is ready.
func (u *user) serve(script, ready string) {
	u.Helper()
	command := u.shell(script)
	// sshd needs a user and a directory of its own, which the machine must not be given.
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	output, err := command.StdoutPipe()
	expect.OK(u.T, err)
	command.Stderr = command.Stdout
	expect.OK(u.T, command.Start())
	u.Cleanup(func() { _ = command.Wait() }) // it reports the kill
	var said string
	for lines := bufio.NewScanner(output); !strings.Contains(said, ready); said += lines.Text() + "\n" {
		if !lines.Scan() {
			u.Fatalf("%s\ndid not start:\n%s", script, said)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
}

// sshd starts OpenSSH with its default limits on a loopback address, and returns the port.
func (u *user) sshd(address, settings string) int {
	u.Helper()
	listener, err := new(net.ListenConfig).Listen(u.Context(), "tcp", net.JoinHostPort(address, "0"))
	expect.OK(u.T, err)
	port := listener.Addr().(*net.TCPAddr).Port
	name := fmt.Sprint("sshd-", port)
	u.write("passwd", fmt.Sprintf("root:x:0:0::%s:/bin/sh\nsshd:x:65534:65534::/var/empty:/bin/false\n", u.home))
	u.write("shadow", "root:*:::::::\n")
	u.write(name, fmt.Sprintf("ListenAddress %s\nPidFile none\nStrictModes no\nHostKey %s\n%s",
		listener.Addr(), u.path("host"), settings))
	expect.OK(u.T, listener.Close())
	u.serve(`mount --bind passwd /etc/passwd; mount --bind shadow /etc/shadow
		mount -t tmpfs -o mode=755 tmpfs /var; mkdir /var/empty
exec `+tools+`/sshd -D -e -f `+name, "Server listening")
	return port
}

func TestOpenSSHAsPeopleHaveIt(t *testing.T) {
	u := newUser(t)
	t.Setenv("HOME", u.home)
	u.run(`for name in host authority gate; do ssh-keygen -q -t ed25519 -N '' -f $name; done
ssh-keygen -q -t rsa -b 2048 -a 1 -N swordfish -f user
ssh-keygen -q -t ecdsa -N '' -f old-host
ssh-keygen -q -s authority -I user -n root user.pub
ssh-keygen -q -s authority -I host -h -n ::1 host.pub`)
	// The bastion takes a key that only the agent holds, and is known by its less usual key, hashed.
	gate := u.sshd("127.0.0.1", "HostKey "+u.path("old-host")+"\nAuthorizedKeysFile gate.pub\n")
	u.serve("exec ssh-agent -D -a agent", "Agent pid")
	u.run(fmt.Sprintf(`SSH_AUTH_SOCK=agent ssh-add -q gate; rm gate; mkdir -p .ssh
echo "[127.0.0.1]:%d $(cat old-host.pub)" > .ssh/known_hosts; ssh-keygen -H -f .ssh/known_hosts`, gate))
	// The hosts, on IPv6, know only the authority, and only it vouches for them.
	port := u.sshd("::1",
		"HostCertificate "+u.path("host-cert.pub")+"\nTrustedUserCAKeys "+u.path("authority.pub")+"\n")
	u.run(`echo "@cert-authority * $(cat authority.pub)" > authorities`)
	u.write(".ssh/config", fmt.Sprintf(`Host gate
  HostName 127.0.0.1
  Port %d
  IdentityAgent ~/agent
Host web-*
  HostName ::1
  Port %d
  ProxyJump gate
  IdentityFile ~/user
  GlobalKnownHostsFile ~/authorities
Host *
  User root
`, gate, port))

	pool, err := ssh.NewPool(ssh.Options{Passphrase: "swordfish"})
	expect.OK(t, err)
	defer pool.Close()
	var group errgroup.Group
	// Each host gets more commands at once than sshd allows sessions.
	for i := range 4 * 15 {
		group.Go(func() error {
			var out strings.Builder
			err := pool.Host(ssh.Target{Address: fmt.Sprint("web-", i%4)}).Run(t.Context(), ssh.Command{
				Script: `echo "$SSH_CONNECTION"`, Stdout: &out,
			})
			if err == nil && !strings.HasSuffix(out.String(), fmt.Sprintf(" ::1 %d\n", port)) {
				return fmt.Errorf("the command ran on %q", &out)
			}
			return err
		})
	}
	expect.OK(t, group.Wait())
}

func TestGitOverOpenSSH(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(`ssh-keygen -q -t ed25519 -N '' -f host; ssh-keygen -q -t ed25519 -a 1 -N swordfish -f key; : > known`)
	port := u.sshd("127.0.0.1", "AuthorizedKeysFile key.pub\n")
	plan := fmt.Sprintf("keelson plan --repo ssh://root@127.0.0.1:%d/~/infra --known-hosts '~/known' --base HEAD", port)
	const withKey = "KEELSON_SSH_KEY='~/key' KEELSON_SSH_PASSPHRASE=swordfish "
	u.exits(1, withKey+plan, "unknown", "SHA256:")
	u.run(fmt.Sprintf(`echo "[127.0.0.1]:%d $(cat host.pub)" > known`, port))
	u.run(withKey+plan, "Nothing to do")

	u.serve("exec ssh-agent -D -a agent", "Agent pid")
	u.run(`ssh-keygen -q -p -P swordfish -N '' -f key; SSH_AUTH_SOCK=agent ssh-add -q key; rm key
sed -i /w-3/d infra/cluster.yaml; git -C infra commit -qam Remove`)
	u.run("SSH_AUTH_SOCK=agent "+plan+"~1", "1 to remove")
}
