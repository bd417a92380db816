//go:build lab

package etcd

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
)

func TestMain(m *testing.M) {
	// These tests wait for etcd's timers, and not for a core.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// cluster is real etcd processes on loopback, and a client of theirs.
type cluster struct {
	*Client
	t       *testing.T
	ctx     context.Context
	release string
	keys    *pki.Keys
	first   []*process
}

type process struct {
	name, data string
	address    netip.Addr
	flags      []string
	stop       func()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func at(processes ...*process) []netip.Addr {
	var addresses []netip.Addr
	for _, p := range processes {
		addresses = append(addresses, p.address)
	}
	return addresses
}

func newCluster(t *testing.T, release string, names ...string) *cluster {
	t.Helper()
	t.Parallel()
	keys, err := pki.New("test", time.Now())
	expect.OK(t, err)
	config, err := keys.ClientTLS(pki.Leaf{
		Authority: pki.EtcdCA, CommonName: "keelson", Client: true, Lifetime: time.Hour,
	}, time.Now())
	expect.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	c := &cluster{t: t, ctx: ctx, release: release, keys: keys, Client: New(Config{
		TLS: func() *tls.Config { return config },
		Dial: func(ctx context.Context, endpoint netip.Addr) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(endpoint, facts.EtcdClientPort).String())
		},
	})}
	t.Cleanup(c.Close)
	for _, name := range names {
		c.first = append(c.first, c.blank(name))
	}
	for _, p := range c.first {
		c.start(p, "new", c.first...)
	}
	c.healthy(c.first...)
	return c
}

func (c *cluster) blank(name string) *process {
	return &process{name: name, data: c.t.TempDir(), address: etcdtest.Address()}
}

func (c *cluster) start(p *process, state string, members ...*process) {
	c.t.Helper()
	var peers []string
	for _, member := range members {
		peers = append(peers, member.name+"="+facts.PeerURL(member.address))
	}
	certificate, key := etcdtest.Serving(c.t, c.keys, pki.EtcdCA, p.address)
	clientURL := fmt.Sprintf("https://%s:%d", p.address, facts.EtcdClientPort)
	args := append(slices.Clip(p.flags), "--name", p.name, "--data-dir", p.data, "--unsafe-no-fsync",
		"--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
		"--listen-peer-urls", facts.PeerURL(p.address), "--initial-advertise-peer-urls", facts.PeerURL(p.address),
		"--peer-auto-tls",
		"--initial-cluster", strings.Join(peers, ","), "--initial-cluster-state", state,
		"--cert-file", certificate, "--key-file", key,
		"--client-cert-auth", "--trusted-ca-file", etcdtest.Write(c.t, c.keys.Rings[pki.EtcdCA].Bundle()))
	p.stop = etcdtest.Run(c.t, c.release, "etcd", args...)
}

func (c *cluster) healthy(processes ...*process) {
	c.t.Helper()
	for _, p := range processes {
		expect.OK(c.t, c.WaitHealthy(c.ctx, p.address))
	}
}

// learner adds a member to the list, and does not start it.
func (c *cluster) learner(name string, members ...*process) (*process, uint64) {
	c.t.Helper()
	p := c.blank(name)
	seen, err := c.AddLearner(c.ctx, at(members...), p.address, nil)
	expect.OK(c.t, err)
	member, found := seen.Member(name, p.address)
	if !found || !member.Learner {
		c.t.Fatalf("%s is no learner in %+v", name, seen)
	}
	return p, member.ID
}

// await observes until accept is content.
func (c *cluster) await(through []netip.Addr, accept func(facts.Etcd) bool) facts.Etcd {
	c.t.Helper()
	var seen facts.Etcd
	expect.OK(c.t, retry(c.ctx, "observe", func() error {
		seen = c.Observe(c.ctx, through)
		if !accept(seen) {
			return retryable(fmt.Sprintf("%+v", seen))
		}
		return nil
	}))
	return seen
}

// want waits for a quorum with this membership, such as "a b(learner) c(down)".
func (c *cluster) want(through []netip.Addr, want string) facts.Etcd {
	c.t.Helper()
	return c.await(through, func(seen facts.Etcd) bool {
		var words []string
		for _, member := range seen.Members {
			word := member.Name
			if member.Learner {
				word += "(learner)"
			}
			if !member.Healthy {
				word += "(down)"
			}
			words = append(words, word)
		}
		slices.Sort(words)
		return seen.HasQuorum() && strings.Join(words, " ") == want
	})
}

func (p *process) in(seen facts.Etcd) facts.Member {
	member, _ := seen.Member(p.name, p.address)
	return member
}

// briefly is for calls that cannot succeed. It outlasts one probe that hangs.
func (c *cluster) briefly() context.Context {
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout+time.Second)
	c.t.Cleanup(cancel)
	return ctx
}
