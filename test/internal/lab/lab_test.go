//go:build lab

package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"keelson.dev/keelson/internal/expect"
)

func TestMain(m *testing.M) { os.Exit(Main(m.Run)) }

// start gives a test hosts of its own, beside those of the other tests.
func start(t *testing.T, names ...string) (*Lab, []*Host) {
	t.Helper()
	t.Parallel()
	l, err := Open()
	expect.OK(t, err)
	t.Cleanup(func() { expect.OK(t, l.Close()) })
	hosts, err := l.Start(t.Context(), names...)
	expect.OK(t, err)
	return l, hosts
}

func run(t *testing.T, h *Host, script string) string {
	t.Helper()
	out, err := h.Run(t.Context(), script)
	expect.OK(t, err)
	return strings.TrimSpace(out)
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	expect.OK(t, retry(ctx, try))
}

func dial(t *testing.T, h *Host, port uint16, patience time.Duration) (net.Conn, error) {
	t.Helper()
	dialer := net.Dialer{Timeout: patience}
	return dialer.DialContext(t.Context(), "tcp", netip.AddrPortFrom(h.Address, port).String())
}

// overSSH runs a command as a user would, checking the host's key.
func overSSH(t *testing.T, l *Lab, h *Host, user, command string, stdin io.Reader) (string, error) {
	t.Helper()
	key, err := os.ReadFile(l.SSHKey())
	expect.OK(t, err)
	signer, err := ssh.ParsePrivateKey(key)
	expect.OK(t, err)
	check, err := knownhosts.New(l.KnownHosts())
	expect.OK(t, err)
	conn, err := dial(t, h, 22, 30*time.Second)
	expect.OK(t, err)
	defer conn.Close()
	secure, channels, requests, err := ssh.NewClientConn(conn, conn.RemoteAddr().String(), &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: check, HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	})
	if err != nil {
		return "", err
	}
	session, err := ssh.NewClient(secure, channels, requests).NewSession()
	expect.OK(t, err)
	session.Stdin = stdin
	out, err := session.CombinedOutput(command)
	return strings.TrimSpace(string(out)), err
}

func wantLogin(t *testing.T, l *Lab, h *Host) {
	t.Helper()
	if out, err := overSSH(t, l, h, "ops", "sudo -n hostname", nil); err != nil || out != h.Name {
		t.Fatalf("sudo hostname = %q, %v; want %q", out, err, h.Name)
	}
}

func wantSilence(t *testing.T, h *Host) {
	t.Helper()
	conn, err := dial(t, h, 22, 300*time.Millisecond)
	if err == nil {
		conn.Close()
		t.Fatal("port 22 answers")
	}
	if strings.Contains(err.Error(), "refused") {
		t.Fatalf("the host itself answered: %v", err)
	}
}

func upload(t *testing.T, l *Lab, h *Host, artifact string) {
	t.Helper()
	file, err := os.Open(filepath.Join(l.Artifacts(), artifact))
	expect.OK(t, err)
	defer file.Close()
	if out, err := overSSH(t, l, h, "ops", "sudo install /dev/stdin /opt/"+filepath.Base(artifact), file); err != nil {
		t.Fatalf("upload %s: %v: %s", artifact, err, out)
	}
}

const (
	bootID    = "cat /proc/sys/kernel/random/boot_id"
	machineID = "cat /etc/machine-id"
)

func TestBlankHost(t *testing.T) {
	l, hosts := start(t, "a", "b")
	a, b := hosts[0], hosts[1]
	wantLogin(t, l, a)
	wantLogin(t, l, b)
	if out, err := overSSH(t, l, a, "guest", "id -un; sudo -n true",
		nil); err == nil || !strings.HasPrefix(out, "guest\n") {
		t.Errorf("guest should log in and have no sudo; got %q, %v", out, err)
	}
	for _, script := range []string{bootID, machineID} {
		if run(t, a, script) == run(t, b, script) {
			t.Errorf("two hosts agree on %s", script)
		}
	}
	for script, want := range map[string]string{
		"systemctl is-system-running --wait":              "running",
		"systemctl is-enabled containerd haproxy || true": "disabled\ndisabled",
		"command -v etcd kubelet || true":                 "",
		"find /proc/sys/{vm,kernel,fs} -type f -writable": "",
	} {
		if got := run(t, a, script); got != want {
			t.Errorf("%s = %q, want %q", script, got, want)
		}
	}
	if _, err := a.Run(t.Context(),
		"echo out; echo err >&2; false; true"); err == nil || !strings.Contains(err.Error(), "out\nerr") {
		t.Errorf("a failed script gave %v, want its output", err)
	}
}

func TestPowerCycleKeepsOnlyTheDisk(t *testing.T) {
	l, hosts := start(t, "a")
	h := hosts[0]
	before := run(t, h, "touch /opt/kept /var/lib/kubelet/kept /run/lost; nft add table ip lost; "+bootID)
	expect.OK(t, h.PowerOff(t.Context()))
	wantSilence(t, h)
	expect.OK(t, h.PowerOn(t.Context()))
	wantLogin(t, l, h)
	left := run(t, h, "test -e /opt/kept; test -e /var/lib/kubelet/kept; test ! -e /run/lost; nft list tables")
	if left != "" {
		t.Errorf("the firewall outlasted the power: %s", left)
	}
	if run(t, h, bootID) == before {
		t.Error("the boot ID did not change")
	}
}

func TestReinstallBlanksTheHost(t *testing.T) {
	l, hosts := start(t, "a")
	h := hosts[0]
	id, key := run(t, h, "touch /opt/lost /var/lib/containerd/lost; "+machineID), h.HostKey()
	expect.OK(t, h.Reinstall(t.Context()))
	if run(t, h, "test ! -e /opt/lost; test ! -e /var/lib/containerd/lost; "+machineID) == id || h.HostKey() == key {
		t.Error("the host kept its identity")
	}
	_, err := overSSH(t, l, h, "ops", "true", nil)
	if refusal, ok := errors.AsType[*knownhosts.KeyError](err); !ok || len(refusal.Want) != 1 {
		t.Errorf("before Trust: %v, want a changed key", err)
	}
	expect.OK(t, h.Trust(t.Context()))
	wantLogin(t, l, h)
	expect.OK(t, h.Untrust(t.Context()))
	_, err = overSSH(t, l, h, "ops", "true", nil)
	if refusal, ok := errors.AsType[*knownhosts.KeyError](err); !ok || len(refusal.Want) != 0 {
		t.Errorf("after Untrust: %v, want an unknown key", err)
	}
}

func TestCopiedDiskBootsAsItWas(t *testing.T) {
	l, hosts := start(t, "a")
	h := hosts[0]
	const identity = "hostname; " + machineID
	const files = "cat /opt/note /var/lib/kubelet/note; test ! -e /etc/issue; ls /etc/apt"
	run(t, h, "echo early | tee /opt/note /var/lib/kubelet/note; rm -r /etc/issue /etc/apt; mkdir /etc/apt")
	boot := run(t, h, bootID)
	disk, err := l.CopyDisk(t.Context(), h)
	expect.OK(t, err)
	expect.Same(t, boot, run(t, h, bootID))
	run(t, h, "echo late | tee /opt/note /var/lib/kubelet/note")

	clone, err := l.StartFrom(t.Context(), disk, "clone")
	expect.OK(t, err)
	expect.Same(t, "early\nearly", run(t, clone, files))
	expect.Same(t, "late\nlate", run(t, h, files))
	expect.Same(t, false, clone.Address == h.Address)
	answer, err := overSSH(t, l, clone, "ops", identity, nil)
	expect.OK(t, err)
	expect.Same(t, run(t, h, identity), answer)

	run(t, clone, "echo other >/opt/note")
	expect.OK(t, h.RestoreDisk(t.Context(), disk))
	expect.Same(t, "early\nearly", run(t, h, files))
	wantLogin(t, l, h)
}

func TestRebootAndPowerOffFromInside(t *testing.T) {
	l, hosts := start(t, "a")
	h := hosts[0]
	before := run(t, h, "systemd-run --no-block systemctl reboot; "+bootID)
	eventually(t, func() error {
		_, err := h.Run(t.Context(), `test "$(`+bootID+`)" != `+before+"; "+readyScript)
		return err
	})
	wantLogin(t, l, h)

	run(t, h, "systemd-run --no-block systemctl poweroff")
	eventually(t, func() error {
		return h.do("check", func() error {
			if h.running != nil {
				return errors.New("it is still on")
			}
			return nil
		})
	})
	expect.OK(t, h.PowerOn(t.Context()))
	wantLogin(t, l, h)
}

func TestNetworkFaults(t *testing.T) {
	l, hosts := start(t, "a", "b")
	a, b := hosts[0], hosts[1]
	reaches := func(from, to *Host, patience string) bool {
		_, err := from.Run(t.Context(), "timeout "+patience+" bash -c 'head -n 1 </dev/tcp/"+to.Address.String()+"/22'")
		return err == nil
	}
	expect.OK(t, a.CutOff(t.Context()))
	wantSilence(t, a)
	if reaches(a, b, "0.3") || reaches(b, a, "0.3") {
		t.Error("traffic crosses the cut")
	}
	wantLogin(t, l, b)
	expect.OK(t, a.PowerOff(t.Context()))
	expect.OK(t, a.PowerOn(t.Context()))
	wantSilence(t, a)
	expect.OK(t, a.Reconnect(t.Context()))
	expect.OK(t, a.Reconnect(t.Context()))
	wantLogin(t, l, a)

	expect.OK(t, a.BlockPort(t.Context(), 22))
	wantSilence(t, a)
	if reaches(b, a, "0.3") || !reaches(a, b, "30") {
		t.Error("a blocked port should stop traffic to it, and no other")
	}
	if rules := run(t, a, "nft list ruleset"); rules != "" {
		t.Errorf("the host's own firewall changed: %s", rules)
	}
	expect.OK(t, a.UnblockPort(t.Context(), 22))
	wantLogin(t, l, a)
}

func TestReaddressLastsAcrossAPowerCycle(t *testing.T) {
	l, hosts := start(t, "a")
	h := hosts[0]
	old := &Host{Address: h.Address}
	expect.OK(t, h.Readdress(t.Context()))
	wantSilence(t, old)
	wantLogin(t, l, h)
	expect.OK(t, h.PowerOff(t.Context()))
	expect.OK(t, h.PowerOn(t.Context()))
	wantSilence(t, old)
	wantLogin(t, l, h)
}

// The routes are read, not tried: no test sends a packet to an outside address.
func TestNoRouteOut(t *testing.T) {
	_, hosts := start(t, "a")
	if route := run(t, hosts[0], "ip route show default"); route != "default via "+Gateway+" dev eth0" {
		t.Errorf("the host's default route is %q", route)
	}
	own := []string{
		"10.77.0.0/16 dev lab0", "10.78.0.0/16 dev lab1", "fd77::/64 dev lab0", "fd78::/64 dev lab1", "fe80::/64 ",
	}
	for _, family := range []string{"-4", "-6"} {
		routes, err := output(command(t.Context(), "ip", family, "route", "show"))
		expect.OK(t, err)
		for route := range strings.Lines(routes) {
			if !slices.ContainsFunc(own, func(segment string) bool { return strings.HasPrefix(route, segment) }) {
				t.Errorf("the lab has the route %s", route)
			}
		}
	}
}

func TestArtifactsRunOnAHost(t *testing.T) {
	l, hosts := start(t, "a")
	h := hosts[0]
	for _, program := range []struct{ kind, name, version string }{
		{"etcd", "etcd", EtcdVersion},
		{"etcd", "etcd", OldEtcdVersion},
		{"kubernetes", "kubelet", KubernetesVersion},
		{"kubernetes", "kubelet", OldKubernetesVersion},
	} {
		upload(t, l, h, filepath.Join(program.kind, "v"+program.version, platform, program.name))
		if out := run(t, h, "/opt/"+program.name+" --version"); !strings.Contains(out, program.version) {
			t.Errorf("%s %s says %q", program.name, program.version, out)
		}
	}
}

// runContainer is `ctr run` with the devices of a pod. Left to itself, ctr asks
// for /dev/console too, which is the real machine's and which no host may have.
func runContainer(t *testing.T, h *Host, flags, image, name, command string) string {
	t.Helper()
	var spec specs.Spec
	made := run(t, h, fmt.Sprintf("ctr container create %s %s %s; ctr container info --spec %[2]s; "+
		"ctr container delete %[2]s", image, name, command))
	expect.OK(t, json.Unmarshal([]byte(made), &spec))
	spec.Linux.Resources.Devices = []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}
	spec.Root.Path = "/mnt/" + name
	config, err := json.Marshal(spec)
	expect.OK(t, err)
	expect.OK(t, os.WriteFile(h.path("root/opt", name+".json"), config, 0o600))
	return run(t, h, fmt.Sprintf("mkdir /mnt/%[2]s; ctr image mount --rw %[1]s /mnt/%[2]s >/dev/null; "+
		"ctr run %[3]s --config /opt/%[2]s.json %[2]s", image, name, flags))
}

func TestContainersRunOnAHost(t *testing.T) {
	l, hosts := start(t, "a")
	h := hosts[0]
	for _, image := range []string{"pause.tar", "busybox.tar", "coredns.tar"} {
		upload(t, l, h, filepath.Join("images", platform, image))
	}
	run(t, h, `systemctl start containerd; for image in /opt/*.tar; do ctr image import "$image"; done`)
	if out := runContainer(t, h, "--rm", BusyboxImage, "busybox",
		"sh -c 'which wget nslookup httpd'"); out != "/bin/wget\n/bin/nslookup\n/bin/httpd" {
		t.Errorf("busybox has %q", out)
	}
	if out := runContainer(t, h, "--rm", CoreDNSImage, "coredns",
		"/coredns -version"); !strings.HasPrefix(out, "CoreDNS-") {
		t.Errorf("coredns says %q", out)
	}

	runContainer(t, h, "--detach --null-io", PauseImage, "pause", "")
	// The sleep starts once the signal handler is in place.
	eventually(t, func() error { _, err := h.Run(t.Context(), "pgrep -u 65535 -x sleep"); return err })
	run(t, h, "ctr task kill --signal TERM pause")
	eventually(t, func() error { _, err := h.Run(t.Context(), "ctr task list | grep STOPPED"); return err })
	run(t, h, "ctr task delete pause") // exits as the container did

	// Nested cgroups and mounts must not keep a host from going.
	runContainer(t, h, "--detach --null-io", PauseImage, "left-running", "")
	expect.OK(t, h.Destroy(t.Context()))
	wantSilence(t, h)
	for _, dir := range findCgroups(cgroupParent) {
		if strings.Contains(dir, "/"+h.slot.id()+"-") {
			t.Errorf("left behind: %s", dir)
		}
	}
	if left, _ := filepath.Glob(h.path("disk")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestOrphansAreReaped(t *testing.T) {
	pid, err := output(command(t.Context(), "sh", "-c", "sleep 0.1 >/dev/null 2>&1 & printf $!"))
	expect.OK(t, err)
	eventually(t, func() error {
		if _, err := os.Stat("/proc/" + pid); err == nil {
			return errors.New("the orphan is still there")
		}
		return nil
	})
}

func TestFailedPieceIsBuiltAgain(t *testing.T) {
	c := cache(t.TempDir())
	expect.OK(t, os.Mkdir(c.scratch(), 0o755))
	builds, interrupted := 0, errors.New("interrupted")
	for _, step := range []struct{ outcome, want error }{{interrupted, interrupted}, {nil, nil}, {interrupted, nil}} {
		err := c.publish(c.clients(), func(string) error { builds++; return step.outcome })
		if !errors.Is(err, step.want) {
			t.Fatalf("publish = %v, want %v", err, step.want)
		}
	}
	if builds != 2 {
		t.Errorf("built %d times, want once to fail and once to succeed", builds)
	}
}
