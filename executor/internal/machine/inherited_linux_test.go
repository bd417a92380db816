package machine

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// oldHost is a directory with the files of a control-plane host, on which the scripts run against stand-ins.
type oldHost struct {
	t    *testing.T
	root string
}

const (
	wants       = "etc/systemd/system/multi-user.target.wants/"
	oldManifest = "etc/kubernetes/manifests/etcd.yaml"
	ourEtcd     = "usr/local/lib/systemd/system/etcd.service"
)

func newOldHost(t *testing.T) oldHost {
	h := oldHost{t, t.TempDir()}
	for name, text := range map[string]string{
		oldManifest:                                   "old",
		"etc/kubernetes/manifests/etcd copy.bak":      "  labels:\n    component: etcd\n",
		"etc/kubernetes/manifests/kube-vip.yaml":      "other",
		"etc/kubernetes/admin.conf":                   "old",
		"etc/kubernetes/pki/etcd/server.key":          "old",
		"etc/kubernetes/pki/etcd/ca.key":              "old",
		"etc/systemd/system/kubelet.service.d/1.conf": "old",
		"usr/lib/systemd/system/kubelet.service":      "package",
		"var/lib/etcd/member/snap/db":                 "data",
		"run/systemd/active/kubelet.service":          "",
		"run/systemd/pod":                             "",
		wants + "kubelet.service":                     "",
	} {
		expect.OK(t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
		expect.OK(t, os.WriteFile(h.path(name), []byte(text), 0o640))
	}
	return h
}

func (h oldHost) path(name string) string { return filepath.Join(h.root, name) }

func (h oldHost) has(name string) bool {
	_, err := os.Lstat(h.path(name))
	return err == nil
}

func (h oldHost) files() map[string]string {
	found := map[string]string{}
	expect.OK(h.t, fs.WalkDir(os.DirFS(h.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[name] = fmt.Sprintf("%s %s", expect.Must(entry.Info()).Mode(), expect.Must(os.ReadFile(h.path(name))))
		}
		return err
	}))
	return found
}

// standIns keep units' and the static pod's states in files. The script dies before its change number $last.
const standIns = `
changes=0
change() { changes=$((changes + 1)); [ $changes != "$last" ] || { kill -9 $$; exit; }; }
sync() { :; }
flock() { :; }
mv() { change; command mv "$@"; }
rm() { for target; do :; done; [ ! -e "$target" ] || change; command rm "$@"; }
ss() { [ ! -e /run/systemd/active/kubelet.service ] || echo 'LISTEN 0 1 *:10250 *:* users:(("kubelet",pid=1))'; }
systemctl() {
  for target; do :; done
  link=/etc/systemd/system/multi-user.target.wants/$target
  case $1:$target in
  show:etcd.service) echo not-found ;;
  is-enabled:*) [ -e $link ] && echo enabled ;;
  is-active:*) [ -e /run/systemd/active/$target ] && echo active ;;
  enable:*) change; (umask 027; true >$link) ;;
  disable:*) rm -f $link ;;
  stop:*) rm -f /run/systemd/active/$target ;;
  start:kubelet.service) change; (umask 027; true >/run/systemd/active/$target >/run/systemd/pod) ;;
  esac
}
ctr() {
  case "$*" in
  *"containers list -q"*==etcd) echo id ;;
  *"tasks list") [ ! -e /run/systemd/pod ] || echo id 1 RUNNING ;;
  *"tasks kill"*) rm /run/systemd/pod ;;
  esac
}
`

// installEtcd stands for Keelson's own work after a take-down.
const installEtcd = `
put $stamps/etcd 644 "file /usr/local/lib/systemd/system/etcd.service
file /etc/kubernetes/pki/etcd/server.key
"
put /etc/kubernetes/pki/etcd/server.key 600 ours
put /usr/local/lib/systemd/system/etcd.service 644 ours
publish
systemctl enable etcd.service
`

var hostPath = regexp.MustCompile(`([\s="'<>(]|^)/(etc|var|run|usr|lib|opt)\b`)

// run gives the script's output, and whether it came to its end.
func (h oldHost) run(last int, calls string) (string, bool) {
	s := &script{}
	for name, value := range map[string]string{
		"claim": "ours", "installer": "kubeadm", "ctr": "ctr", "last": fmt.Sprint(last), "etcd_dir": "/var/lib/etcd",
		"kubelet_dir": "/var/lib/kubelet", "ports": portsOf([]spec.Role{spec.RoleEtcd}),
	} {
		s.set(name, value)
	}
	s.text.WriteString(standIns)
	s.include("common", "journal", "sysctls", "install", "etcd", "clean", "inherited", "kubeadm")
	text := hostPath.ReplaceAllString(s.text.String()+calls, "${1}"+h.root+"/$2")
	output, err := exec.CommandContext(h.t.Context(), "sh", "-c", text).CombinedOutput()
	return string(output), err == nil
}

func (h oldHost) must(calls string) {
	h.t.Helper()
	if output, ok := h.run(0, calls); !ok {
		h.t.Fatalf("%s: %s", calls, output)
	}
}

// killed reports whether the script had as many changes, and checks that a boot would start one etcd at most.
func (h oldHost) killed(last int, calls string) bool {
	h.t.Helper()
	output, ended := h.run(last, calls)
	if output != "" {
		h.t.Fatal(output)
	}
	if h.has(ourEtcd) && (h.has(oldManifest) || h.has("run/systemd/pod")) {
		h.t.Fatal("the host has two etcds")
	}
	return !ended
}

func giveBackCalls() string {
	s := &script{}
	s.giveBack()
	return s.text.String()
}

func TestASwapCanStopAnywhereAndGoEitherWay(t *testing.T) {
	const swap = "take_down" + installEtcd
	before := newOldHost(t).files()
	reference := newOldHost(t)
	reference.must(swap)
	for _, name := range []string{
		oldManifest, "etc/kubernetes/manifests/etcd copy.bak", "etc/systemd/system/kubelet.service.d/1.conf",
		wants + "kubelet.service", "run/systemd/active/kubelet.service", "run/systemd/pod",
	} {
		if reference.has(name) {
			t.Errorf("%s has outlasted the take-down", name)
		}
	}
	for name, c := range map[string]struct{ first, killed, then string }{
		"back from a swap":      {"", swap, ""},
		"on with a swap":        {"", swap, swap},
		"on with the way back":  {swap, giveBackCalls(), ""},
		"round on the way back": {swap, giveBackCalls(), swap},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for last, killed := 1, true; killed; last++ {
				h := newOldHost(t)
				h.must(c.first)
				killed = h.killed(last, c.killed)
				if c.then != "" {
					h.killed(0, c.then)
					expect.Same(t, true, h.has(ourEtcd) && !h.has(wants+"kubelet.service"))
				}
				h.must(giveBackCalls())
				after := h.files()
				// A kill before the stamp leaves files that were never put in place.
				for name := range after {
					if c.killed == swap && strings.HasSuffix(name, ".keelson-new") {
						delete(after, name)
					}
				}
				if diff := cmp.Diff(before, after); diff != "" {
					t.Fatalf("after a kill before change %d (-want +got):\n%s", last, diff)
				}
			}
		})
	}
}

func TestAFinishedHostHasNoWayBackAndLeavesNoKeys(t *testing.T) {
	h := newOldHost(t)
	h.must(`echo key >/etc/secrets.key
echo "    - --encryption-provider-config=/etc/secrets.key" >/etc/kubernetes/manifests/kube-apiserver.yaml
take_down` + installEtcd + "drop_saved; drop_saved")
	expect.Same(t, false, h.has("etc/secrets.key"))
	expect.Same(t, false, h.has("var/lib/keelson/inherited") || h.has("etc/kubernetes/pki/etcd/ca.key"))
	expect.Same(t, true, h.has("etc/kubernetes/admin.conf") && h.has("etc/kubernetes/manifests/kube-vip.yaml"))
	finished := h.files()
	for calls, want := range map[string]string{giveBackCalls(): "cannot be given back", "take_down": "no kubeadm"} {
		if output, ok := h.run(0, calls); ok || !strings.Contains(output, want) {
			t.Errorf("got %q, want a refusal with %q", output, want)
		}
	}
	expect.Same(t, finished, h.files())
	h.must("forget etcd; unclaim")
	for name := range h.files() {
		if strings.HasSuffix(name, ".key") || strings.HasSuffix(name, ".conf") {
			t.Errorf("%s has outlasted the cleanup", name)
		}
	}
}

func TestAFinishKeepsTheContainerOfRKEsKubelet(t *testing.T) {
	const docker = `
docker() { :; }
ask_docker() { case $1 in ps) printf '%s\n' $containers ;; rm) echo "$*" >&2 ;; esac; }
note config /etc/kubernetes
drop_old
`
	library := string(expect.Must(scripts.ReadFile("scripts/rke.sh")))
	for containers, want := range map[string]string{
		"kube-proxy kubelet etcd other": "rm -fv etcd kube-proxy\n", "kubelet": "",
	} {
		output, ended := newOldHost(t).run(0, "containers='"+containers+"'\n"+library+docker)
		expect.Same(t, want, output)
		expect.Same(t, true, ended)
	}
}

func TestAnOldCertificateThatHasExpiredSinceBarsTheWayBack(t *testing.T) {
	key := expect.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Unix(2000, 0)}
	der := expect.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	noted := func(since int) []byte {
		return fmt.Appendf(nil, "%d\n%s", since, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	expect.OK(t, requireUnexpired(noted(1000), time.Unix(1999, 0)))
	expect.OK(t, requireUnexpired(noted(2001), time.Unix(3000, 0)))
	expect.OK(t, requireUnexpired(nil, time.Unix(3000, 0)))
	expect.Error(t, requireUnexpired(noted(1000), time.Unix(3000, 0)), "expired on")
}
