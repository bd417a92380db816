//go:build lab && long

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// startVM gives a function that runs scripts there, as On does in containers.
func startVM(c *drive.Cluster, name string, copies map[string]string) func(script string) string {
	c.Helper()
	vm, err := c.Lab.StartVM(c.Context(), name, copies)
	c.Must(err)
	c.Cleanup(func() { c.Must(vm.Stop()) })
	c.Machines[name] = vm.Host
	return func(script string) string {
		c.Helper()
		output, err := vm.Run(c.Context(), script)
		c.Must(err)
		return strings.TrimSpace(output)
	}
}

// serveMirror offers the lab's artifacts and runtimes to Keelson's downloader, and gives the URL.
func serveMirror(c *drive.Cluster) string {
	root := linkedArtifacts(c)
	c.Must(os.CopyFS(root, os.DirFS(c.Lab.Runtimes())))
	files, err := filepath.Glob(root + "/*/*/linux-amd64/*")
	c.Must(err)
	images, err := filepath.Glob(root + "/images/linux-amd64/*")
	c.Must(err)
	sums := map[string]string{}
	for _, file := range append(files, images...) {
		content, err := os.ReadFile(file)
		c.Must(err)
		sums[filepath.Dir(file)] += fmt.Sprintf("%x  %s\n", sha256.Sum256(content), filepath.Base(file))
	}
	for dir, list := range sums {
		c.Must(os.WriteFile(filepath.Join(dir, "SHA256SUMS"), []byte(list), 0o644))
	}
	server := httptest.NewServer(http.FileServer(http.Dir(root)))
	c.Cleanup(server.Close)
	return server.URL
}

// TestVMStory keeps the control plane in a container, since under emulation it would take the whole processor.
func TestVMStory(t *testing.T) {
	c := drive.New(t, "cp")
	onVM := startVM(c, "vm", nil)
	c.Env = []string{"KEELSON_ARTIFACTS=" + serveMirror(c), "XDG_CACHE_HOME=" + t.TempDir()}
	c.Kubernetes = lab.OldKubernetesVersion
	c.More = "containerd: {version: " + lab.ContainerdVersion + "}\nrunc: {version: " + lab.RuncVersion + "}"
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, "vm")
	const kernel = `echo swap=$(swapon --noheadings | wc -l) $(ls -d /sys/module/br_netfilter 2>/dev/null)`
	podsWork := func() {
		c.Whole()
		reaches(c, "there", "here")
		reaches(c, "here", "there")
		equal(t, "the kernel", onVM(kernel), "swap=0 /sys/module/br_netfilter")
	}

	chapter(t, c, "the host is as users have it", func(t *testing.T) {
		equal(t, "the kernel", onVM(kernel), "swap=1")
		equal(t, "cgroups and AppArmor",
			onVM("echo $(stat -fc %T /sys/fs/cgroup) $(cat /sys/module/apparmor/parameters/enabled)"), "cgroup2fs Y")
		contains(t, onVM("cat /etc/resolv.conf"), "127.0.0.53")
		equal(t, "its runtime", onVM("command -v containerd runc || true"), "")
		c.Commit("create the cluster")
		check(c, 0)
	})

	chapter(t, c, "create, and run a workload", func(t *testing.T) {
		c.Once(0)
		c.Kubeconfig()
		c.Create(web("there", 1, on("vm")) + "---\n" + web("here", 1, on("cp")+", tolerations: [{operator: Exists}]"))
		podsWork()
		contains(t, c.Kubectl("get", "node", "vm", "-o", "wide"), "containerd://"+lab.ContainerdVersion)
		contains(t, c.Kubectl("exec", "deploy/there", "--", "cat", "/proc/self/attr/current"), "(enforce)")
	})

	chapter(t, c, "swap that comes back is turned off", func(*testing.T) {
		onVM("swapon -a")
		c.Start("reconcile", "--once").Exits(0, "swap was turned on")
		podsWork()
	})

	chapter(t, c, "ufw is named with its commands, and stays on from here", func(*testing.T) {
		onVM("ufw allow 22; ufw allow 10250; ufw --force enable")
		said := c.Start("check").Exits(0, "ufw is on").Output()
		_, remedy, _ := strings.Cut(said, "run `ufw")
		remedy, _, _ = strings.Cut(remedy, "`")
		onVM("ufw" + remedy)
	})

	chapter(t, c, "reboot", func(t *testing.T) {
		const boot = "cat /proc/sys/kernel/random/boot_id"
		before := onVM(boot)
		c.Start("reboot", "vm").Exits(0)
		equal(t, "the kernel has booted anew", onVM(boot) != before, true)
		podsWork()
	})

	chapter(t, c, "upgrade", func(t *testing.T) {
		c.Kubernetes = lab.KubernetesVersion
		c.Apply("upgrade Kubernetes")
		kubeletsAre(t, c, lab.KubernetesVersion)
		podsWork()
	})

	chapter(t, c, "destroy", func(t *testing.T) {
		c.Start("destroy", "--yes").Exits(0)
		equal(t, "what is left", onVM(`ls -d /opt/keelson /etc/keelson /var/lib/keelson /etc/kubernetes \
			/sys/fs/cgroup/kubepods.slice /sys/class/net/keelson0 2>/dev/null || true
			systemctl stop haproxy.service # Debian's own, which the host came with
			pgrep -l 'kube|containerd|haproxy|httpd|coredns' || true
			iptables-save | grep -E 'KUBE|KEELSON' || true`), "")
	})
}

// TestVMRunsTheLab starts a lab on cgroup v2, and has Keelson create a cluster there.
func TestVMRunsTheLab(t *testing.T) {
	c := drive.New(t)
	program, err := drive.Program()
	c.Must(err)
	labProgram := filepath.Join(t.TempDir(), "lab")
	if said, err := exec.CommandContext(t.Context(), "go", "build", "-o", labProgram, "../cmd/lab").
		CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	// The inner lab has a network of its own, and gives its first host the first address.
	c.Machines["inner"] = &lab.Host{Address: netip.MustParseAddr("10.77.0.11")}
	c.Put(drive.All, "inner")
	c.Components = `kube-controller-manager: {extraArgs: {leader-elect: "false"}},
		kube-scheduler: {config: {leaderElection: {leaderElect: false}}}`
	// Under emulation, CoreDNS takes longer to start than a pass waits for it.
	c.More = "network: {dns: none}"
	c.Commit("create the cluster")
	copies := c.Lab.CacheParts()
	copies["/usr/local/bin/keelson"], copies["/usr/local/bin/lab"], copies["/root/repo"] = program, labProgram, c.Repo
	onVM := startVM(c, "vm", copies)

	onVM(`systemd-run -q --unit lab -E HOME=/root lab up inner
		until lab on inner systemctl -q is-active ssh 2>/dev/null && [ -s /root/.cache/keelson-lab/lab-run/known_hosts ]
		do systemctl -q is-active lab || { journalctl -u lab; exit 1; }; sleep 5; done`)
	contains(t, onVM("lab exec keelson check --repo /root/repo -o json"), "cgroup v2")
	contains(t, onVM("lab exec keelson reconcile --once --repo /root/repo 2>&1"), "prove: done")
	limited := onVM(`umask 077; lab exec keelson kubeconfig --repo /root/repo >/root/admin.conf
		kubectl() { lab exec kubectl --kubeconfig /root/admin.conf "$@"; }
		kubectl wait --for=create serviceaccount/default --timeout=10m >&2
		printf -- '---\n%s' '{apiVersion: v1, kind: Pod, metadata: {name: limited}, spec: {containers: [{name: a,
			image: "` + lab.BusyboxImage + `", command: [sleep, 1d], resources: {limits: {memory: 64Mi}}}]}}' |
			tr -d '\t' | kubectl create --validate=false -f - >&2
		kubectl wait --for=condition=Ready pod/limited --timeout=10m >&2 || { kubectl describe pod limited; exit 1; }
		kubectl exec limited -- cat /sys/fs/cgroup/memory.max`)
	equal(t, "a pod's limit", limited, fmt.Sprint(64<<20))
	equal(t, "the lab's cgroups", onVM("systemctl stop lab; ls -d /sys/fs/cgroup/keelson-lab 2>/dev/null || true"), "")
}
