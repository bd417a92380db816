//go:build lab && long

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const useVXLAN = "network: {encapsulation: vxlan}"

// serveFrom starts a Deployment and a Service with each Node's name, which offer 5 MB at /big.
func serveFrom(c *drive.Cluster, nodes ...string) {
	c.Helper()
	for _, node := range nodes {
		c.Create(web(node, 1, on(node)))
	}
	for _, node := range nodes {
		available(c, node, 1)
		inPod(c, node, "head -c 5000000 /dev/zero >/www/big")
	}
}

func inPod(c *drive.Cluster, app, script string) string {
	c.Helper()
	return c.Kubectl("exec", "deploy/"+app, "--", "sh", "-c", script)
}

func podAddress(c *drive.Cluster, app string) string {
	c.Helper()
	return c.Kubectl("get", "pods", "-l", "app="+app, "-o", "jsonpath={.items[0].status.podIP}")
}

// transfers has each of two Nodes' pods fetch 5 MB from the other, by its address and by its Service's name.
// Each host reaches the other's Service too.
func transfers(c *drive.Cluster, one, other string) {
	c.Helper()
	for from, to := range map[string]string{one: other, other: one} {
		for _, server := range []string{podAddress(c, to) + ":8080", to + ".default.svc.cluster.local"} {
			c.Shows("5000000", "exec", "deploy/"+from, "--", "sh", "-c",
				"timeout 20 wget -q -O- http://"+server+"/big | wc -c")
		}
		service := c.Kubectl("get", "service", to, "-o", "jsonpath={.spec.clusterIP}")
		c.On(from, `timeout 20 bash -c 'exec 3<>/dev/tcp/`+service+`/80; printf "GET /big HTTP/1.0\r\n\r\n" >&3
			[ $(wc -c <&3) -gt 5000000 ]'`)
	}
}

func tunnelsOn(c *drive.Cluster, host string) string {
	c.Helper()
	return c.On(host, "ip -o link show type vxlan | awk -F': ' '{ print $2 }' | xargs")
}

// networkIs checks a Node's tunnels, and the MTU of its pod.
func networkIs(t *testing.T, c *drive.Cluster, node, tunnels string, mtu int) {
	t.Helper()
	got := tunnelsOn(c, node) + " " + inPod(c, node, "cat /sys/class/net/eth0/mtu")
	if want := fmt.Sprint(tunnels, " ", mtu); got != want {
		t.Errorf("%s has the tunnels and the pod MTU %q, want %q", node, got, want)
	}
}

func bootBehindRouter(c *drive.Cluster, name string) {
	c.Helper()
	hosts, err := c.Lab.StartBehindRouter(c.Context(), name)
	c.Must(err)
	c.Machines[name] = hosts[0]
}

// startStream opens one TCP connection between two Nodes' pods, with packets of full size. The receiver takes no
// second one. flows waits for more to arrive, and gives the longest silence so far in seconds.
func startStream(c *drive.Cluster, from, to, address string) (flows func() int) {
	c.Helper()
	inPod(c, to, `(sleep 9999 | busybox nc -l -p 9000 |
		busybox awk '{ print systime() >"/www/ticks"; fflush("/www/ticks") }') >/dev/null 2>&1 </dev/null &`)
	c.Shows("1", "exec", "deploy/"+to, "--", "sh", "-c", "cat /proc/net/tcp* | grep -c ':2328 '")
	inPod(c, from, `(while printf '%08000d\n' 0; do busybox usleep 100000; done |
		busybox nc `+address+` 9000) >/dev/null 2>&1 </dev/null &`)
	ticks := func() []string { return strings.Fields(inPod(c, to, "cat /www/ticks || true")) }
	return func() (silence int) {
		c.Helper()
		before := len(ticks())
		c.Eventually("the stream flows", func() error {
			return has(strconv.FormatBool(len(ticks()) > before+2), "true")
		})
		last := 0
		for _, tick := range slices.Compact(ticks()) {
			second, err := strconv.Atoi(tick)
			c.Must(err)
			if last != 0 {
				silence = max(silence, second-last)
			}
			last = second
		}
		return silence
	}
}

// killInEachStage runs passes until one ends by itself. Each is killed when it has given one host its routes.
func killInEachStage(c *drive.Cluster, after func()) (kills int) {
	c.Helper()
	for ; kills < 12; kills++ {
		pass := c.StartToKill(func(line string) (time.Duration, bool) {
			return 0, strings.Contains(line, "configure") && strings.Contains(line, "done")
		}, "reconcile", "--once")
		if pass.Wait() != -1 {
			pass.Exits(0)
			return kills
		}
		c.Logf("killed:\n%s", pass.Log())
		after()
	}
	c.Fatalf("the move does not end")
	return kills
}

func TestLongMoveBetweenDirectRoutesAndVXLAN(t *testing.T) {
	c := drive.New(t, "one", "two")
	c.Put(drive.All, "one")
	c.Put(drive.Worker, "two")
	const strictness = "cat /proc/sys/net/ipv4/conf/eth0/rp_filter"
	for name := range c.Machines {
		c.On(name, "for key in all default eth0; do echo 1 >/proc/sys/net/ipv4/conf/$key/rp_filter; done")
	}
	t.Logf("the trial took %.2f s", stepOf(t, c.Apply("create the cluster"), "network").Seconds)
	c.Kubeconfig()
	serveFrom(c, "one", "two")
	networkIs(t, c, "two", "", 1500)
	transfers(c, "one", "two")
	flows := startStream(c, "one", "two", podAddress(c, "two"))
	running, units := pods(c, "app in (one, two)"), invocations(c, services, "one", "two")
	unbroken := func() {
		if silence := flows(); silence > 3 {
			t.Errorf("the stream stood still for %d s", silence)
		}
	}
	arrives := func(t *testing.T, tunnel string, mtu int) {
		t.Helper()
		unbroken()
		networkIs(t, c, "one", tunnel, mtu)
		networkIs(t, c, "two", tunnel, mtu)
		transfers(c, "one", "two")
		equal(t, "rp_filter", c.On("two", strictness), "1")
		equal(t, "the pods", pods(c, "app in (one, two)"), running)
		equal(t, "the units", invocations(c, services, "one", "two"), units)
		c.Settled()
	}

	chapter(t, c, "a port that is blocked is found, and not taken", func(t *testing.T) {
		c.Must(c.Machines["two"].BlockPort(t.Context(), 4789))
		c.More = useVXLAN
		c.Commit("move to VXLAN")
		_, failures := check(c, 1)
		contains(t, failures["two"], "open UDP port 4789")
		c.Start("reconcile", "--once").Exits(4, "Pods still use direct routes", "network.vxlan.port")
		unbroken()
	})

	chapter(t, c, "to VXLAN, to another port, and back", func(t *testing.T) {
		c.More = "network: {encapsulation: vxlan, vxlan: {port: 8472}}"
		c.Apply("take another port")
		arrives(t, "keelson-vx8472", 1450)
		c.Must(c.Machines["two"].UnblockPort(t.Context(), 4789))
		c.More = useVXLAN
		c.Apply("take the usual port")
		arrives(t, "keelson-vx4789", 1450)
		c.More = ""
		c.Apply("revert")
		arrives(t, "", 1500)
	})

	chapter(t, c, "there and back, with a kill in each stage", func(t *testing.T) {
		for _, move := range []struct {
			file, tunnel string
			mtu          int
		}{{useVXLAN, "keelson-vx4789", 1450}, {"network: {encapsulation: none}", "", 1500}} {
			c.More = move.file
			c.Commit("move")
			if kills := killInEachStage(c, unbroken); kills < 3 {
				t.Errorf("only %d passes were killed", kills)
			}
			arrives(t, move.tunnel, move.mtu)
		}
		t.Logf("the stream's longest silence was %d s, in whole seconds", flows())
	})

	chapter(t, c, "a host behind a router names the line that lets it join", func(t *testing.T) {
		bootBehindRouter(c, "far")
		blank := footprints(c, "far")
		c.More = ""
		c.Put(drive.Worker, "far")
		c.Commit("add a host")
		c.Start("reconcile", "--once").Exits(4, useVXLAN)
		untouched(c, blank)
		c.More = useVXLAN
		c.Apply("commit that line")
		serveFrom(c, "far")
		transfers(c, "two", "far")
		c.More = ""
		c.Commit("revert")
		c.Start("reconcile", "--once").Exits(4, "Pods still use VXLAN")
		c.More = useVXLAN
		c.Drop("far")
		c.Apply("remove the host")
		untouched(c, blank)
		arrives(t, "keelson-vx4789", 1450)
	})
}

func TestLongAutoOnANetworkThatFilters(t *testing.T) {
	c := drive.New(t, "one", "two")
	c.Put(drive.All, "one")
	c.Put(drive.Worker, "two")
	c.Must(c.Lab.FilterSources(t.Context()))
	for _, host := range c.Machines {
		c.Must(host.SetMTU(t.Context(), 1400))
	}
	c.Apply("create the cluster")
	c.Kubeconfig()
	serveFrom(c, "one", "two")
	networkIs(t, c, "two", "keelson-vx4789", 1350)
	transfers(c, "one", "two")
	check(c, 0)

	chapter(t, c, "a host puts its entries back by itself", func(*testing.T) {
		for _, damage := range []string{
			"ip link set keelson-vx4789 down", "ip link delete keelson-vx4789",
			"ip neigh flush dev keelson-vx4789 nud permanent", "ip route flush proto 75",
			"ip link set keelson-vx4789 address 02:00:00:00:00:01",
			"ip link set eth0 down; ip link set eth0 up; ip route replace default via " + lab.Gateway,
		} {
			c.On("two", damage)
			reaches(c, "one", "two")
		}
		c.Each((*lab.Host).PowerOff, "two")
		c.Each((*lab.Host).PowerOn, "two")
		reaches(c, "one", "two")
		c.Settled()
	})

	chapter(t, c, "a pass repairs what the host does not see", func(t *testing.T) {
		c.On("two", `systemctl kill --signal STOP keelson-routes
			bridge fdb del $(bridge fdb show dev keelson-vx4789 | cut -d' ' -f1) dev keelson-vx4789`)
		stepOf(t, c.Once(0), "configure two")
		c.On("two", "systemctl kill --signal CONT keelson-routes")
		reaches(c, "one", "two")
	})

	chapter(t, c, "a recovered state knows the choice", func(t *testing.T) {
		c.Must(os.RemoveAll(c.State))
		c.Start("state", "recover").Exits(0)
		c.Start("resume").Exits(0)
		for _, step := range c.Once(0).Steps {
			equal(t, "a step on the network", step.Action == "network" || step.Action == "configure", false)
		}
		networkIs(t, c, "two", "keelson-vx4789", 1350)
	})
}

func TestLongAutoAcrossARouter(t *testing.T) {
	c := drive.New(t, "one")
	bootBehindRouter(c, "far")
	c.Must(c.Machines["far"].SetMTU(t.Context(), 1300))
	c.Put(drive.All, "one")
	c.Put(drive.Worker, "far")
	c.Commit("create the cluster")
	check(c, 0)
	c.Once(0)
	c.Kubeconfig()
	serveFrom(c, "one", "far")
	networkIs(t, c, "one", "keelson-vx4789", 1450)
	networkIs(t, c, "far", "keelson-vx4789", 1250)
	transfers(c, "one", "far")
}
