//go:build lab && long

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// standInPlugin does as Flannel does, with the real CNI programs: its agent replaces the routes to other Nodes, and
// writes a file that sorts before Keelson's, for a bridge with the same address as Keelson's.
func standInPlugin(c *drive.Cluster) string {
	nodes := c.Kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name},{.spec.podCIDR},`+
		`{.status.addresses[0].address} {end}`)
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: agent
          image: %s
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts: [{name: cni, mountPath: /cni}]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          command:
            - sh
            - -ec
            - |
              for node in %s; do
                IFS=,; set -- $node
                if [ $1 = $NODE ]; then own=$2; else busybox ip route replace $2 via $3; fi
              done
              echo '{"cniVersion": "1.0.0", "name": "own", "plugins": [{"type": "bridge", "isDefaultGateway": true,
                "ipMasq": true, "hairpinMode": true,
                "ipam": {"type": "host-local", "dataDir": "/run/own-ipam", "subnet": "'$own'"}},
                {"type": "portmap", "capabilities": {"portMappings": true}}]}' >/cni/.new
              mv /cni/.new /cni/10-agent.conflist
              exec sleep 86400
`, lab.BusyboxImage, nodes)
}

// daemon has a network of its own and a host port, and stays through a drain.
const daemon = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: daemon}, spec: {
  selector: {matchLabels: {app: daemon}}, template: {metadata: {labels: {app: daemon}}, spec: {
    terminationGracePeriodSeconds: 1, containers: [{name: web, image: "` + lab.BusyboxImage + `",
      ports: [{containerPort: 8080, hostPort: 8088}],
      command: [sh, -c, "trap exit TERM; httpd -f -p 8080 & wait"]}]}}}}`

// podNetworkOf lists all that a host has of either plugin.
func podNetworkOf(c *drive.Cluster, name string) string {
	c.Helper()
	return c.On(name, `{ ls /etc/cni/net.d; ls /sys/class/net | grep -E '^(cni|keelson)'
		ls /run /etc/keelson /opt/keelson/libexec /usr/local/lib/systemd/system | grep -E 'routes|keelson-ipam' |
			sed 's/.*/files/'
		ip route show proto 75 | sed 's/.*/routes/'
		iptables-save | grep -E 'KEELSON-PODS|name: ..keelson' | sed 's/.*/rules/'; } | LC_ALL=C sort -u | xargs`)
}

// daemonAnswers asks for the host port of each Node, from the next.
func daemonAnswers(c *drive.Cluster, names ...string) {
	c.Helper()
	for i, name := range names {
		address := c.Kubectl("get", "node", name, "-o", "jsonpath={.status.addresses[0].address}")
		c.Eventually("the DaemonSet's pod answers on "+name, func() error {
			return has(c.On(names[(i+1)%len(names)],
				"timeout 2 bash -c 'exec 3<>/dev/tcp/"+address+"/8088' && echo open || true"), "open")
		})
	}
}

// refusedPlan commits the file, and gives the plan that waits for approval.
func refusedPlan(t *testing.T, c *drive.Cluster, message, guard string) state.Pass {
	t.Helper()
	c.Commit(message)
	refused := c.Once(3)
	refusedBy(t, refused, guard)
	return refused
}

func killAt(c *drive.Cluster, words []string, flags ...string) {
	c.Helper()
	pass := c.StartToKill(func(line string) (time.Duration, bool) {
		return 0, !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	}, append([]string{"reconcile", "--once"}, flags...)...)
	pass.Exits(-1)
}

func TestLongMoveToAnotherPlugin(t *testing.T) {
	const (
		routed = "10-keelson.conflist files keelson0 routes rules"
		pinned = "01-keelson.conflist " + routed
		moved  = "10-agent.conflist cni0"
		move   = "network: {plugin: none}\naddons: [{path: plugin.yaml, timeout: 90s}]"
	)
	all := []string{"cp", "w-1", "w-2"}
	c := drive.New(t, all...)
	c.Put(drive.All, "cp")
	c.Put(drive.Worker, "w-1", "w-2")
	c.Apply("create the cluster")
	c.Kubeconfig()
	c.Create(daemon)
	serveFrom(c, "cp", "w-2")
	daemonAnswers(c, all...)
	running := pods(c, "app in (cp, w-2)")
	nodesHave := func(want string, names ...string) {
		for _, name := range names {
			if got := podNetworkOf(c, name); got != want {
				t.Errorf("%s has %q, want %q", name, got, want)
			}
		}
	}
	cordoned := func() string {
		return c.Kubectl("get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}")
	}
	othersAreWhole := func(t *testing.T) {
		t.Helper()
		nodesHave(pinned, "cp", "w-2")
		transfers(c, "cp", "w-2")
		equal(t, "the other Nodes' pods", pods(c, "app in (cp, w-2)"), running)
	}

	chapter(t, c, "a commit that brings no plugin stops at the first Node", func(t *testing.T) {
		c.Write("plugin.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: nothing}}")
		c.More = strings.Replace(move, "90s", "3s", 1)
		plan := refusedPlan(t, c, "forget the plugin", "network-plugin").Plan
		c.Start("reconcile", "--once", "--approve", plan).Exits(4, "no plugin has written a file", "revert the commit")
		equal(t, "the cordoned Nodes", cordoned(), "w-1")
		nodesHave("", "w-1")
		othersAreWhole(t)
	})

	chapter(t, c, "the plugin comes only to the Node whose turn it is", func(t *testing.T) {
		c.Write("plugin.yaml", standInPlugin(c))
		c.More = move
		c.Commit("bring the plugin")
		killAt(c, []string{"attach", "w-1", "done"})
		nodesHave(moved, "w-1")
		equal(t, "the agent's Nodes", c.Kubectl("-n", "kube-system", "get", "pods", "-l", "app=agent", "-o",
			"jsonpath={.items[*].spec.nodeName}"), "w-1")
		othersAreWhole(t)
		daemonAnswers(c, all...)
	})

	chapter(t, c, "a revert goes back, from a recovered state", func(t *testing.T) {
		c.Must(os.RemoveAll(c.State))
		c.Start("state", "recover").Exits(0)
		c.Start("resume").Exits(0)
		c.More = useVXLAN
		back := c.Once(0, "--approve", refusedPlan(t, c, "revert, and take VXLAN", "stale-commit").Plan)
		inOrder(t, back, "detach w-1", "reboot w-1", "attach w-1", "release w-1")
		tunnelled := strings.Replace(routed, "keelson0", "keelson-vx4789 keelson0", 1)
		nodesHave(tunnelled, "cp", "w-2")
		nodesHave("10-agent.conflist.keelson-off "+tunnelled, "w-1")
		equal(t, "the other Nodes' pods", pods(c, "app in (cp, w-2)"), running)
		equal(t, "the cordoned Nodes", cordoned(), "")
		equal(t, "the policies", c.Kubectl("get", "validatingadmissionpolicies", "-o", "name"), "")
		daemonAnswers(c, all...)
		c.Settled()
	})

	chapter(t, c, "from VXLAN to the end, with a kill", func(t *testing.T) {
		c.On("w-1", "rm /etc/cni/net.d/*.keelson-off")
		c.More = move
		plan := refusedPlan(t, c, "move", "network-plugin").Plan
		killAt(c, []string{"detach", "cp", "done"}, "--approve", plan)
		for _, step := range c.Once(0).Steps {
			t.Logf("%s %s: %.1f s", step.Action, step.Host, step.Seconds)
		}
		nodesHave(moved, all...)
		equal(t, "the cordoned Nodes", cordoned(), "")
		equal(t, "the policies", c.Kubectl("get", "validatingadmissionpolicies", "-o", "name"), "")
		daemonAnswers(c, all...)
		reaches(c, "cp", "w-2")
		reaches(c, "w-2", "cp")
		c.Settled()
	})

	chapter(t, c, "the other direction is refused", func(*testing.T) {
		c.More = ""
		c.Commit("revert")
		c.Start("reconcile", "--once").Exits(3, "immutable", "only from its own plugin to another")
	})
}
