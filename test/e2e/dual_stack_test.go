//go:build lab && long

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func dualStack(more string) string {
	return `network: {podCIDR: [10.244.0.0/16, "fd00:244::/56"], serviceCIDR: [10.96.0.0/12, "fd00:96::/112"], ` +
		more + "}"
}

// serveBothFrom is serveFrom with a second Service for each Node, NAME-v6, which has only an IPv6 address.
func serveBothFrom(c *drive.Cluster, nodes ...string) {
	c.Helper()
	for _, node := range nodes {
		c.Create(fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s-v6}, spec: {ipFamilies: [IPv6], "+
			"selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}}", node))
	}
	serveFrom(c, nodes...)
}

func podAddressIPv6(c *drive.Cluster, app string) string {
	c.Helper()
	return c.Kubectl("get", "pods", "-l", "app="+app, "-o", "jsonpath={.items[0].status.podIPs[1].ip}")
}

// transfersInBoth is transfers, and the same again over IPv6.
func transfersInBoth(c *drive.Cluster, one, other string) {
	c.Helper()
	transfers(c, one, other)
	for from, to := range map[string]string{one: other, other: one} {
		for _, server := range []string{"[" + podAddressIPv6(c, to) + "]:8080", to + "-v6.default.svc.cluster.local"} {
			c.Shows("5000000", "exec", "deploy/"+from, "--", "sh", "-c",
				"timeout 20 wget -q -O- 'http://"+server+"/big' | wc -c")
		}
		service := c.Kubectl("get", "service", to+"-v6", "-o", "jsonpath={.spec.clusterIP}")
		c.On(from, `timeout 20 bash -c 'exec 3<>/dev/tcp/`+service+`/80; printf "GET /big HTTP/1.0\r\n\r\n" >&3
			[ $(wc -c <&3) -gt 5000000 ]'`)
	}
}

func reachesOverIPv6(c *drive.Cluster, from, to string) {
	c.Helper()
	c.Shows("hello from "+to, "exec", "deploy/"+from, "--", "timeout", "3", "wget", "-q", "-O-",
		"http://"+to+"-v6.default.svc.cluster.local")
}

func nodeHas(c *drive.Cluster, name, ipv6 string) {
	c.Helper()
	c.Shows(c.Machines[name].Address.String()+" "+ipv6, "get", "node", name, "-o",
		`jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
}

// showIPv6OnFailure logs what a failure would be looked into with.
func showIPv6OnFailure(t *testing.T, c *drive.Cluster) {
	if !t.Failed() {
		return
	}
	for name, host := range c.Machines {
		said, err := host.Run(t.Context(), `set +e; ip -6 -o address; ip -6 route; ip -6 neigh
			ip6tables-save | grep -e KEELSON -e DNAT; journalctl -q -n 15 -u keelson-routes -u keelson-system
			journalctl -q -n 10 -u kube-proxy; tail -n 5 /var/log/pods/*coredns*/*/*.log; true`)
		t.Logf("%s: %v\n%s", name, err, said)
	}
}

func TestLongDualStack(t *testing.T) {
	c := drive.New(t, "one", "two")
	defer showIPv6OnFailure(t, c)
	c.Put(drive.All, "one")
	c.Put(drive.Worker, "two")
	c.More = dualStack("")

	// One host has no default route for IPv6, and the other has all that it has from a router.
	c.On("one", "echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_ra; ip -6 route del default")
	c.On("two", `ip -6 route del default; ip -6 address flush dev eth0 scope global
		echo 2 >/proc/sys/net/ipv6/conf/eth0/use_tempaddr`)
	c.Commit("create the cluster")
	_, failures := check(c, 1)
	contains(t, failures["two"], "the machine has no IPv6 address")
	c.Start("reconcile", "--once").Exits(1, "two: the machine has no IPv6 address")
	c.Eventually("two takes addresses from the router", func() error {
		c.Must(c.Lab.AdvertiseRouter())
		return has(c.On("two", "ip -6 -o address show temporary -tentative"), "fd77::")
	})
	learnt := c.On("two", `ip -6 -o address show mngtmpaddr | awk '{ sub(/\/.*/, "", $4); print $4 }'`)
	c.Once(0)
	c.Kubeconfig()
	serveBothFrom(c, "one", "two")

	chapter(t, c, "Nodes, pods, Services and DNS have both families", func(t *testing.T) {
		nodeHas(c, "one", c.Machines["one"].AddressIPv6().String())
		nodeHas(c, "two", learnt)
		c.Shows("10.244.1.0/24 fd00:244:0:1::/64", "get", "node", "two", "-o", "jsonpath={.spec.podCIDRs[*]}")
		contains(t, c.On("two", "ip -6 route show default"), "proto ra")
		contains(t, c.Start("state", "show", "two").Exits(0).Output(), learnt, "fd00:244:0:1::/64")
		networkIs(t, c, "two", "", 1500)
		transfersInBoth(c, "one", "two")
		reachesOverIPv6(c, "two", "two")
		contains(t, inPod(c, "two", "busybox nslookup -type=AAAA one-v6.default.svc.cluster.local fd00:96::a"),
			c.Kubectl("get", "service", "one-v6", "-o", "jsonpath={.spec.clusterIP}"))
		c.Settled()
	})

	chapter(t, c, "what leaves the cluster is masqueraded", func(t *testing.T) {
		outside := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.RemoteAddr)
		}))
		var err error
		c.Must(outside.Listener.Close())
		outside.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", "["+lab.GatewayIPv6+"]:0")
		c.Must(err)
		outside.Start()
		defer outside.Close()
		contains(t, inPod(c, "one", "timeout 5 wget -q -O- '"+outside.URL+"'"),
			c.Machines["one"].AddressIPv6().String())
	})

	chapter(t, c, "the ranges are fixed", func(t *testing.T) {
		c.More = ""
		c.Commit("drop IPv6")
		refusedBy(t, c.Once(3), "immutable")
		c.More = dualStack("")
		c.Apply("revert")
	})

	chapter(t, c, "check sees IPv6 fail alone, and a pass repairs it", func(t *testing.T) {
		c.On("two", `systemctl kill --signal STOP keelson-routes; ip -6 route flush proto 75`)
		_, failures := check(c, 1)
		contains(t, failures["two"], "the live IPv6 routes differ")
		contains(t, failures["one"], "cannot reach those of two over IPv6")
		c.On("two", `echo 0 >/proc/sys/net/ipv6/conf/all/forwarding
			ip6tables -F; ip6tables -t nat -F; ip6tables -P FORWARD DROP`)
		stepOf(t, c.Once(0), "configure two")
		c.On("two", "systemctl kill --signal CONT keelson-routes")
		reachesOverIPv6(c, "two", "one")
		reachesOverIPv6(c, "one", "two")
	})

	chapter(t, c, "to VXLAN and back, under a stream over IPv6", func(t *testing.T) {
		flows := startStream(c, "one", "two", podAddressIPv6(c, "two"))
		running, units := pods(c, "app in (one, two)"), invocations(c, services, "one", "two")
		for _, move := range []struct {
			key, tunnel string
			mtu         int
		}{
			{"encapsulation: vxlan", "keelson-vx4789", 1450},
			{"", "", 1500},
			{"encapsulation: vxlan", "keelson-vx4789", 1450},
		} {
			c.More = dualStack(move.key)
			c.Apply("move")
			networkIs(t, c, "two", move.tunnel, move.mtu)
			equal(t, "IPv6 takes the tunnel",
				strings.Contains(c.On("one", "ip -6 route show proto 75"), "keelson-vx"), move.tunnel != "")
			transfersInBoth(c, "one", "two")
			if silence := flows(); silence > 3 {
				t.Errorf("the stream stood still for %d s", silence)
			}
		}
		equal(t, "the pods", pods(c, "app in (one, two)"), running)
		equal(t, "the units", invocations(c, services, "one", "two"), units)
	})

	chapter(t, c, "a host behind a router, with a stated address and an MTU of 1300", func(t *testing.T) {
		bootBehindRouter(c, "far")
		c.Must(c.Machines["far"].SetMTU(t.Context(), 1300))
		blank := footprints(c, "far")
		c.Hosts["far"] = drive.Entry{Roles: drive.Worker, More: `internalAddressIPv6: "fd78::beef"`}
		c.Commit("add a host")
		c.Start("reconcile", "--once").Exits(4, "the machine has no address fd78::beef")
		untouched(c, blank)
		c.On("far", "ip address add fd78::beef/64 dev eth0 nodad")
		c.Once(0)
		nodeHas(c, "far", "fd78::beef")
		serveBothFrom(c, "far")
		networkIs(t, c, "far", "keelson-vx4789", 1280)
		transfersInBoth(c, "two", "far")
		c.Drop("far")
		c.Apply("remove the host")
		untouched(c, blank)
	})

	chapter(t, c, "a host puts IPv6 back by itself", func(*testing.T) {
		for _, damage := range []string{
			"ip link set keelson-vx4789 down", "ip link delete keelson-vx4789", "ip -6 route flush proto 75",
			"ip -6 neigh flush dev keelson-vx4789 nud permanent", "echo 0 >/proc/sys/net/ipv6/conf/all/forwarding",
		} {
			c.On("two", damage)
			reachesOverIPv6(c, "one", "two")
		}
		c.Each((*lab.Host).PowerOff, "two")
		c.Each((*lab.Host).PowerOn, "two")
		reachesOverIPv6(c, "one", "two")
	})

	chapter(t, c, "a Node follows its host to another address, and a recovered state knows it", func(t *testing.T) {
		c.Once(0)
		nodeHas(c, "two", c.Machines["two"].AddressIPv6().String())
		c.On("two", "ip address add fd77::2/64 dev eth0 nodad")
		c.Must(os.RemoveAll(c.State))
		c.Start("state", "recover").Exits(0)
		c.Start("resume").Exits(0)
		for _, step := range c.Once(0).Steps {
			equal(t, "a step on the network", step.Action == "network" || step.Action == "configure", false)
		}
		// Its pod's file has gone with the reboot.
		serveBothFrom(c, "two")
		transfersInBoth(c, "one", "two")
	})
}

func TestLongAutoWhereOnlyIPv6IsFiltered(t *testing.T) {
	c := drive.New(t, "one", "two")
	defer showIPv6OnFailure(t, c)
	c.Put(drive.All, "one")
	c.Put(drive.Worker, "two")
	c.More = `network: {podCIDR: [10.244.0.0/16, "fd00:244::/112"], serviceCIDR: [10.96.0.0/12, "fd00:96::/108"]}`
	c.Must(c.Lab.FilterSourcesIPv6(t.Context()))
	for _, host := range c.Machines {
		c.Must(host.SetMTU(t.Context(), 1400))
	}
	c.Apply("create the cluster")
	c.Kubeconfig()
	serveBothFrom(c, "one", "two")
	c.Shows("10.244.1.0/24 fd00:244::100/120", "get", "node", "two", "-o", "jsonpath={.spec.podCIDRs[*]}")
	networkIs(t, c, "two", "keelson-vx4789", 1350)
	transfersInBoth(c, "one", "two")
	c.More = strings.Replace(c.More, "{", "{encapsulation: none, ", 1)
	c.Commit("move to direct routes")
	c.Start("reconcile", "--once").Exits(4, "pods' IPv6 packets", "Pods still use VXLAN")
	reachesOverIPv6(c, "one", "two")
}
