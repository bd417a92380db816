//go:build lab && long

package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const floatingA, floatingB = "10.77.200.1", "10.77.201.1"

func floatAt(address string) string { return "api: {virtualIP: " + address + "}" }

// holders lists those of the hosts that have the address.
func holders(c *drive.Cluster, address string, hosts ...string) []string {
	c.Helper()
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		return c.On(host, "ip -o address show to "+address) == ""
	})
}

// holder ends the test unless exactly one host of the file has the address.
func holder(c *drive.Cluster, address string) string {
	c.Helper()
	found := holders(c, address, slices.Sorted(maps.Keys(c.Hosts))...)
	if len(found) != 1 {
		c.Fatalf("%s is held by %v", address, found)
	}
	return found[0]
}

// stands reports whether the host could take the address over.
func stands(c *drive.Cluster, host string) error {
	return has("<"+c.On(host, "cat /run/keelson-virtual-ip/state || true"), "<ready")
}

// within runs work while a client that knows only the address asks /readyz every 50 ms, over a connection that it
// keeps. It fails if the time between two good answers passes the limit.
func within(t *testing.T, c *drive.Cluster, address string, limit time.Duration, work func()) {
	t.Helper()
	client := &http.Client{
		Timeout: time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}
	ask := func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address+":6443/readyz", nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return has(fmt.Sprint(response.StatusCode, string(body)), "200ok")
	}
	c.Must(ask())
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var group sync.WaitGroup
	var longest time.Duration
	var asked, failed int
	group.Go(func() {
		// It goes on after the work until it has an answer, or the limit is long past.
		for last, err := time.Now(), error(nil); ctx.Err() == nil || err != nil && longest < 5*limit; asked++ {
			time.Sleep(50 * time.Millisecond)
			err = ask()
			longest = max(longest, time.Since(last))
			if err == nil {
				last = time.Now()
			} else {
				failed++
				t.Logf("%s: %v", time.Now().UTC().Format(time.StampMilli), err)
			}
		}
	})
	work()
	stop()
	group.Wait()
	t.Logf("MEASURED: the longest gap was %s; %d of %d requests failed", longest.Round(time.Millisecond), failed, asked)
	if longest > limit {
		t.Errorf("the address did not answer for %s", longest)
	}
}

func dialAPI(c *drive.Cluster, address string) *tls.Conn {
	c.Helper()
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(c.Context(), "tcp", address+":6443")
	c.Must(err)
	return conn.(*tls.Conn)
}

func servedNames(c *drive.Cluster, host string) string {
	c.Helper()
	conn := dialAPI(c, c.Machines[host].Address.String())
	defer conn.Close()
	return fmt.Sprint(conn.ConnectionState().PeerCertificates[0].IPAddresses)
}

// dropKeepalivedsFile deletes what any keepalived writes as it starts, and which stays with its package.
func dropKeepalivedsFile(c *drive.Cluster, host string) {
	c.Helper()
	c.On(host, `cd /etc; [ -d iproute2/rt_addrprotos.d ] || exit 0
		rm -f iproute2/rt_addrprotos.d/keepalived.conf; rmdir -p iproute2/rt_addrprotos.d`)
}

// tellKeepalived puts the hosts' side of the story in the log of a test that fails.
func tellKeepalived(t *testing.T, c *drive.Cluster) {
	if t.Failed() {
		for name, host := range c.Machines {
			journal, _ := host.Run(t.Context(), "journalctl -q -o short-precise -n 60 -u keelson-virtual-ip")
			t.Logf("%s:\n%s", name, journal)
		}
	}
}

func TestLongVirtualIP(t *testing.T) {
	planes := []string{"cp-1", "cp-2", "cp-3"}
	c := drive.New(t, "cp-1", "cp-2", "cp-3", "cp-4")
	defer tellKeepalived(t, c)
	c.Kubernetes, c.More = lab.OldKubernetesVersion, floatAt(floatingA)
	c.Put(drive.All, planes...)
	c.Apply("create the cluster")
	contains(t, c.On(holder(c, floatingA), "cat /run/keelson-virtual-ip/state"), "ready")
	c.Kubeconfig()
	contains(t, c.Kubectl("config", "view"), "https://"+floatingA+":6443")
	c.Whole()

	chapter(t, c, "a restart by hand moves the address, and closes connections", func(t *testing.T) {
		old := holder(c, floatingA)
		conn := dialAPI(c, floatingA)
		defer conn.Close()
		_, err := io.WriteString(conn, "GET /readyz HTTP/1.1\r\nHost: kubernetes\r\n\r\n")
		c.Must(err)
		within(t, c, floatingA, 2*time.Second, func() { c.On(old, "systemctl restart kube-apiserver") })
		c.Must(conn.SetDeadline(time.Now().Add(5 * time.Second)))
		if _, err := io.ReadAll(conn); err != nil && strings.Contains(err.Error(), "timeout") {
			t.Errorf("a connection to the old holder hangs: %v", err)
		}
		if holder(c, floatingA) == old {
			t.Errorf("%s still holds the address", old)
		}
		c.Eventually("the old holder stands again", func() error { return stands(c, old) })
	})

	chapter(t, c, "a power cut, and a boot without Keelson", func(t *testing.T) {
		old := holder(c, floatingA)
		others := except(planes, old)
		within(t, c, floatingA, 5*time.Second, func() {
			c.Each((*lab.Host).PowerOff, old)
			c.Eventually("another host holds the address", func() error {
				return has(fmt.Sprint(holders(c, floatingA, others...)), "cp-")
			})
		})
		next := holders(c, floatingA, others...)[0]
		c.Each((*lab.Host).PowerOn, old)
		c.Eventually("the old holder stands again", func() error { return stands(c, old) })
		equal(t, "the holder", holder(c, floatingA), next)
	})

	chapter(t, c, "a network that drops VRRP", func(t *testing.T) {
		c.Must(c.Lab.DropPackets(t.Context(), "ip protocol 112"))
		c.Eventually("the hosts disagree", func() error {
			return has(fmt.Sprint(len(holders(c, floatingA, planes...))), "3")
		})
		contains(t, fmt.Sprint(c.Once(4).Held), "at the same time", "protocol 112")
		c.Must(c.Lab.PassPackets(t.Context()))
		c.Once(0)
		holder(c, floatingA)
	})

	chapter(t, c, "the holder is replaced", func(t *testing.T) {
		old := holder(c, floatingA)
		c.Drop(old)
		c.Put(drive.All, "cp-4")
		within(t, c, floatingA, 2*time.Second, func() { c.Apply("replace the holder") })
		holder(c, floatingA)
		equal(t, "the old holder's addresses", len(holders(c, floatingA, old)), 0)
		// It was told of no election before it could hear the holder.
		journal := c.On("cp-4", "journalctl -q -o cat -u keelson-virtual-ip")
		if strings.Contains(journal, "Master received advert") {
			t.Errorf("the new host has claimed the address beside its holder:\n%s", journal)
		}
	})

	chapter(t, c, "a change, with kills", func(t *testing.T) {
		c.More = floatAt(floatingB)
		c.Commit("move the address")
		killed := map[string]bool{}
		despiteKills(c, func(line string) (time.Duration, bool) {
			for _, moment := range []string{"check-address", "virtual-ip", "await-address"} {
				if strings.Contains(line, moment) && stepLine.MatchString(line) && !killed[moment] {
					killed[moment] = true
					return 200 * time.Millisecond, true
				}
			}
			return 0, false
		}, "reconcile", "--once")
		names := servedNames(c, holder(c, floatingB))
		equal(t, "the old address's holders", len(holders(c, floatingA, slices.Collect(maps.Keys(c.Hosts))...)), 0)
		equal(t, "the old address in "+names, strings.Contains(names, floatingA), false)
		c.Kubeconfig()
		contains(t, c.Kubectl("config", "view"), floatingB)
		c.Whole()
	})

	chapter(t, c, "upgrade", func(t *testing.T) {
		c.Kubernetes = lab.KubernetesVersion
		within(t, c, floatingB, 2*time.Second, func() { c.Apply("upgrade Kubernetes") })
	})
}

func TestLongVirtualIPAlone(t *testing.T) {
	c := drive.New(t, "a", "b")
	defer tellKeepalived(t, c)
	before := footprints(c, "a")
	c.Put(drive.All, "a")
	other := c.Sibling("other")
	other.Put(drive.All, "b")
	// The two addresses give one router ID.
	other.More = floatAt(floatingB)

	chapter(t, c, "check", func(t *testing.T) {
		for address, want := range map[string]string{
			c.Machines["b"].Address.String(): "is in use", "10.200.0.1": "none of its network segments",
			"10.77.255.255": "the last address",
		} {
			c.More = floatAt(address)
			c.Commit("try " + address)
			p := c.Start("check")
			equal(t, "check's success", p.Wait() == 0, false)
			contains(t, strings.Join(strings.Fields(p.Output()+p.Log()), " "), want)
		}
	})

	c.More = ""
	c.Apply("create the cluster")
	other.Apply("create the other cluster")

	chapter(t, c, "another cluster's address is refused", func(t *testing.T) {
		c.More = floatAt(floatingB)
		c.Commit("take the other's address")
		contains(t, row(t, c.Once(4), "a").Cause, "is in use")
		equal(t, "the holders", fmt.Sprint(holders(c, floatingB, "a", "b")), "[b]")
		c.Kubeconfig()
		contains(t, c.Kubectl("config", "view"), c.Machines["a"].Address.String())
	})

	chapter(t, c, "it is added beside the owner's keepalived", func(t *testing.T) {
		c.On("a", `printf '%s\n' 'vrrp_instance own {' 'interface eth0' 'virtual_router_id 77' 'virtual_ipaddress {' \
  10.77.202.1/32 '}' '}' >/etc/keepalived/keepalived.conf; systemctl start keepalived`)
		c.On("b", `nft 'add table ip seen; add chain ip seen arrivals { type filter hook prerouting priority 0; };
  add rule ip seen arrivals ip protocol 112 @th,8,8 2 iifname eth0 counter'`)
		own := invocations(c, "keepalived", "a")
		c.More = floatAt(floatingA)
		c.Apply("add the address")
		equal(t, "the holders", fmt.Sprint(holders(c, floatingA, "a", "b"), holders(c, floatingB, "a", "b")), "[a] [b]")
		contains(t, c.On("b", "nft list table ip seen"), "packets 0 ")
		equal(t, "the owner's keepalived", invocations(c, "keepalived", "a"), own)
		equal(t, "the owner's address", len(holders(c, "10.77.202.1", "a")), 1)
		c.On("a", "systemctl stop keepalived; rm /etc/keepalived/keepalived.conf")
		contains(t, c.On("a", "ip route get 10.77.0.1"), "src "+c.Machines["a"].Address.String())
		c.Start("check").Exits(0)
		c.Settled()
	})

	chapter(t, c, "the only host keeps it while its API server is down", func(t *testing.T) {
		c.On("a", "systemctl stop kube-apiserver; sleep 5")
		holder(c, floatingA)
		c.On("a", "iptables -t nat -F PREROUTING; echo edited >/etc/keelson/keepalived.conf")
		c.Once(0)
		contains(t, c.On("a", "iptables -t nat -S PREROUTING"), "KEELSON-VIP")
		journal := c.On("a", "journalctl -q -o cat -u keelson-virtual-ip")
		t.Log(journal)
		equal(t, "how often it took the address", strings.Count(journal, "Entering MASTER"), 1)
	})

	chapter(t, c, "keepalived is killed", func(*testing.T) {
		was := invocations(c, "keelson-virtual-ip", "a")
		c.On("a", "kill -KILL $(cat /run/keelson-virtual-ip/vrrp.pid)")
		c.Eventually("it holds the address again", func() error {
			return has(fmt.Sprint(invocations(c, "keelson-virtual-ip", "a") != was,
				c.On("a", "cat /run/keelson-virtual-ip/state || true") == "ready", holders(c, floatingA, "a")),
				"true true [a]")
		})
	})

	chapter(t, c, "a recovered state names it again", func(t *testing.T) {
		c.State += "-recovered"
		c.Start("state", "recover").Exits(0)
		c.Start("resume").Exits(0)
		c.Once(0)
		c.Kubeconfig()
		contains(t, c.Kubectl("config", "view"), floatingA)
	})

	chapter(t, c, "it is removed", func(t *testing.T) {
		other.T, other.More = t, ""
		other.Apply("remove the address")
		equal(t, "the holders", len(holders(c, floatingB, "b")), 0)
		equal(t, "the address in the certificate", strings.Contains(servedNames(c, "b"), floatingB), false)
		equal(t, "its rules", strings.Contains(c.On("b", "iptables-save"), "KEELSON-VIP"), false)
	})

	c.Start("destroy", "--yes").Exits(0)
	equal(t, "the holders", len(holders(c, floatingA, "a")), 0)
	dropKeepalivedsFile(c, "a")
	untouched(c, before)
}
