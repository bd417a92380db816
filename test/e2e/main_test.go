//go:build lab

// Package e2e tests the keelson program on the lab's hosts. Each test keeps one
// cluster through a story, because a cluster takes too long to make for one check.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"keelson.dev/keelson/internal/snapshot/seaweedtest"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestMain(m *testing.M) {
	// The lab has no way out, so what needs the network comes first.
	_, built := drive.Program()
	_, installed := seaweedtest.Install(context.Background())
	if err := errors.Join(built, installed); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(lab.Main(m.Run))
}

// chapter runs one part of a story, and ends the story if it fails: later parts build on it.
func chapter(t *testing.T, c *drive.Cluster, name string, run func(t *testing.T)) {
	t.Helper()
	passed := t.Run(name, func(part *testing.T) {
		c.T = part
		defer func() { c.T = t }()
		run(part)
	})
	if !passed {
		t.FailNow()
	}
}

func equal[Value comparable](t *testing.T, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// row is a host's line in the table that ends a pass.
func row(t *testing.T, pass state.Pass, name string) state.HostResult {
	t.Helper()
	i := slices.IndexFunc(pass.Hosts, func(host state.HostResult) bool { return host.Name == name })
	if i < 0 {
		t.Fatalf("%s is not in the table %+v", name, pass.Hosts)
	}
	return pass.Hosts[i]
}

// stepOf finds a step by its name, such as "add etcd cp-1" or "drain w-1".
func stepOf(t *testing.T, pass state.Pass, name string) state.StepResult {
	t.Helper()
	for _, step := range pass.Steps {
		if strings.Join(strings.Fields(fmt.Sprint(step.Action, " ", step.Role, " ", step.Host)), " ") == name {
			return step
		}
	}
	t.Fatalf("the pass has no step %q", name)
	return state.StepResult{}
}

// inOrder checks that each step had ended before the next began.
func inOrder(t *testing.T, pass state.Pass, names ...string) {
	t.Helper()
	for i := 1; i < len(names); i++ {
		before, after := stepOf(t, pass, names[i-1]), stepOf(t, pass, names[i])
		if after.Started.Sub(before.Started).Seconds() < before.Seconds {
			t.Fatalf("%q began before %q had ended", names[i], names[i-1])
		}
	}
}

func refusedBy(t *testing.T, pass state.Pass, guard string) {
	t.Helper()
	if len(pass.Steps) > 0 || !slices.ContainsFunc(pass.Refusals, func(refusal state.Refusal) bool { return refusal.Guard == guard }) {
		t.Fatalf("want no step and a refusal by %s, got %+v and %+v", guard, pass.Steps, pass.Refusals)
	}
}

const services = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy containerd keelson-proxy keelson-routes"

// invocations changes whenever one of the units is restarted on one of the hosts.
func invocations(c *drive.Cluster, units string, hosts ...string) string {
	c.Helper()
	var all []string
	for _, host := range hosts {
		all = append(all, host, c.On(host, "systemctl show -p Id,InvocationID "+units+" | xargs"))
	}
	return strings.Join(all, "\n")
}

// footprint lists all that Keelson could leave on a host, but for what docs/hosts.md says that it leaves.
func footprint(c *drive.Cluster, host string) string {
	c.Helper()
	return c.On(host, `
find /etc /opt /usr/local /var/lib /var/log /root /home /tmp \( -path /var/lib/containerd -o -path /opt/containerd -o -path '/var/lib/etcd*' \
  -o -path /var/log/journal -o -path /var/lib/systemd -o -path /var/lib/wtmpdb -o -name 'wtmp*' -o -name lastlog \) -prune -o -print | sort
find /etc -type f -exec md5sum {} + | sort -k 2
systemctl list-units --plain --no-legend --state=active,activating,failed --type=service,slice,timer | awk '{ print $1 }' | grep -v '^dbus\.'
ps -e -o comm= | grep -E 'kube|etcd|haproxy|containerd|pause|coredns|busybox|routes|^ip$' | sort || true
awk '{ print $5 }' /proc/self/mountinfo | grep -v '^/run/credentials' | sort
ls /sys/class/net
ip route
{ iptables-save; ip6tables-save; } | grep -E '^(-A|:.* - )' || true`)
}

// untouched ends the test unless the hosts have the footprints that they had.
func untouched(c *drive.Cluster, before map[string]string) {
	c.Helper()
	for host, was := range before {
		then, now := strings.Split(was, "\n"), strings.Split(footprint(c, host), "\n")
		extra := slices.DeleteFunc(slices.Clone(now), func(line string) bool { return slices.Contains(then, line) })
		gone := slices.DeleteFunc(slices.Clone(then), func(line string) bool { return slices.Contains(now, line) })
		if len(extra)+len(gone) > 0 {
			c.Fatalf("%s is not as it was.\nNew:\n%s\nGone:\n%s", host, strings.Join(extra, "\n"), strings.Join(gone, "\n"))
		}
	}
}

func footprints(c *drive.Cluster, hosts ...string) map[string]string {
	c.Helper()
	all := map[string]string{}
	for _, host := range hosts {
		all[host] = footprint(c, host)
	}
	return all
}

// web is a Deployment that answers HTTP, with its Service. placement is more of its pods' spec, in flow style.
func web(name string, replicas int, placement string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: web, image: %[3]q,
      command: [sh, -c, "mkdir -p /www; echo hello from %[1]s | tee /www/index.html; exec httpd -f -p 8080 -h /www"]}], %[4]s}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}
`, name, replicas, lab.BusyboxImage, placement)
}

func on(node string) string { return "nodeSelector: {kubernetes.io/hostname: " + node + "}" }

func budget(app string, minAvailable int) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s-budget}, spec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}}", app, minAvailable)
}

func available(c *drive.Cluster, app string, replicas int) {
	c.Helper()
	c.Shows(fmt.Sprint(replicas), "get", "deployment", app, "-o", "jsonpath={.status.availableReplicas}")
}

// reaches waits until a pod of one Deployment gets an answer from another's Service, by its DNS name.
func reaches(c *drive.Cluster, from, to string) {
	c.Helper()
	c.Shows("hello from "+to, "exec", "deploy/"+from, "--", "timeout", "3", "wget", "-q", "-O-", "http://"+to+".default.svc.cluster.local")
}

// secret reads the key "word" of the Secret "word".
func secret(c *drive.Cluster) string {
	c.Helper()
	return c.Kubectl("get", "secret", "word", "-o", "go-template={{base64decode .data.word}}")
}

// ageKey gives a recipient, and the file with its identity.
func ageKey(c *drive.Cluster) (recipient, file string) {
	identity, err := age.GenerateX25519Identity()
	c.Must(err)
	file = filepath.Join(c.TempDir(), "key")
	c.Must(os.WriteFile(file, []byte(identity.String()), 0o600))
	return identity.Recipient().String(), file
}
