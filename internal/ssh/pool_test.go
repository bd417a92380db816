package ssh

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
)

func TestOneConnectionUnderTheSessionLimit(t *testing.T) {
	for _, limit := range []int32{1, 2, 100} {
		f := newFixture(t)
		s := f.serve(&server{maxSessions: limit})
		pool := f.pool()
		equal(f, "dials before use", s.dials.Load(), 0)
		var group errgroup.Group
		for range 30 {
			group.Go(func() error { return f.try(pool.Host(s.target())) })
		}
		f.ok(group.Wait())
		equal(f, "dials", s.dials.Load(), 1)
		equal(f, "within the cap", s.peak.Load() <= maxSessions, true)
	}
}

func TestNoSessionAllowed(t *testing.T) {
	f := newFixture(t)
	f.fails(f.try(f.host(f.serve(&server{maxSessions: -1}))), ErrLogin, "MaxSessions")
}

func TestUnreachable(t *testing.T) {
	f := newFixture(t)
	f.fails(f.try(f.host(&server{address: f.closedPort()})), ErrUnreachable, "refused")
	f.fails(f.try(f.host(&server{address: listen(t, "127.0.0.1:0", func(net.Conn) {})})), ErrUnreachable,
		"ended the handshake")

	mute := &server{address: listen(t, "127.0.0.1:0", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })}
	f.options.ConnectTimeout = 50 * time.Millisecond
	f.fails(f.try(f.host(mute)), ErrUnreachable, mute.address, "check")
}

func TestGivingUpOnADial(t *testing.T) {
	f := newFixture(t)
	f.options.ConnectTimeout = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	h := f.host(&server{address: listen(t, "127.0.0.1:0", func(conn net.Conn) {
		cancel()
		_, _ = io.Copy(io.Discard, conn)
		close(hungUp)
	})})
	f.fails(h.Run(ctx, Command{}), context.Canceled)
	h.pool.Close()
	<-hungUp
	f.fails(f.try(h), errPoolClosed)
}

func TestPowerCycledHostIsRedialled(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{})
	h := f.host(s)
	f.ok(f.try(h))
	s.each(func(c *faultyConn) { c.forgotten.Store(true) })
	var out strings.Builder
	f.ok(h.Run(t.Context(), Command{Script: "cat", Stdin: strings.NewReader("whole"), Stdout: &out}))
	equal(f, "output", out.String(), "whole")
	equal(f, "logins", s.logins.Load(), 2)
}

func TestLinkDiesMidCommand(t *testing.T) {
	for name, fault := range map[string]func(*faultyConn){
		"reset":   func(c *faultyConn) { _ = c.Close() },
		"silence": func(c *faultyConn) { c.silent.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			s := f.serve(&server{})
			h := f.host(s)
			h.pool.tick = 100 * time.Millisecond
			done := f.hang(func(c Command) error { return h.Run(t.Context(), c) })
			s.each(fault)
			f.fails(<-done, ErrLinkLost, "unknown")
			equal(f, "times run", len(s.commands), 1)
			f.ok(f.try(h))
		})
	}
}

func TestKeepalivesHoldAQuietCommand(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{}))
	h.pool.tick = 120 * time.Millisecond
	equal(f, "output", f.output(h, "sleep 2; echo done"), "done\n")
}

func TestRetainAndDisconnect(t *testing.T) {
	f := newFixture(t)
	a, b := f.serve(&server{}), f.serve(&server{})
	pool := f.pool()
	kept, dropped := pool.Host(a.target()), pool.Host(b.target())
	equal(f, "address before use", kept.RemoteAddr(), netip.Addr{})
	f.ok(errors.Join(f.try(kept), f.try(dropped)))
	pool.Retain([]Target{a.target()})
	equal(f, "kept", kept.RemoteAddr(), netip.MustParseAddr("127.0.0.1"))
	equal(f, "dropped", dropped.RemoteAddr(), netip.Addr{})
	f.ok(errors.Join(f.try(kept), f.try(dropped)))
	equal(f, "logins", [2]int32{a.logins.Load(), b.logins.Load()}, [2]int32{1, 2})

	kept.Disconnect()
	equal(f, "disconnected", kept.RemoteAddr(), netip.Addr{})
	f.ok(f.try(kept))
	equal(f, "logins", a.logins.Load(), 2)
}

func TestTunnelCarriesHTTP(t *testing.T) {
	f := newFixture(t)
	s := f.serve(&server{})
	h := f.host(s)
	page := strings.Repeat("keel", 1<<20)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, page)
	}))
	defer web.Close()
	client := &http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return h.Dial(ctx, address)
			},
		},
	}
	for range 2 {
		response, err := client.Do(expect.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, web.URL, nil)))
		f.ok(err)
		equal(f, "whole page", string(expect.Must(io.ReadAll(response.Body))) == page, true)
		f.ok(response.Body.Close())
		s.each(func(c *faultyConn) { c.forgotten.Store(true) })
	}
}

func TestTunnelDeadlines(t *testing.T) {
	f := newFixture(t)
	ended := make(chan struct{})
	echo := listen(t, "127.0.0.1:0", func(conn net.Conn) {
		_, _ = io.Copy(conn, conn)
		close(ended)
	})
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := f.host(f.serve(&server{})).Dial(ctx, echo)
	cancel()
	f.ok(err)
	equal(f, "address", conn.RemoteAddr().String(), echo)

	buffer := make([]byte, 2)
	f.ok(conn.SetDeadline(time.Now().Add(time.Millisecond)))
	_, err = conn.Read(buffer)
	f.fails(err, os.ErrDeadlineExceeded)
	f.ok(conn.SetDeadline(time.Time{}))
	expect.Must(io.WriteString(conn, "hi"))
	expect.Must(io.ReadFull(conn, buffer))
	equal(f, "echo", string(buffer), "hi")
	f.ok(conn.Close())
	<-ended
}

func TestTunnelErrors(t *testing.T) {
	f := newFixture(t)
	open, closed := f.host(f.serve(&server{})), f.host(f.serve(&server{noForwarding: true}))
	_, err := open.Dial(t.Context(), f.closedPort())
	f.fails(err, ErrRefused)
	// The test's server answers this itself, and dials nothing.
	_, err = open.Dial(t.Context(), "198.51.100.1:2379")
	f.fails(err, ErrNoRoute)
	_, err = closed.Dial(t.Context(), f.closedPort())
	f.fails(err, ErrForwardingDenied, "AllowTcpForwarding")
}

func behind(s *server, bastion string) Target {
	target := s.target()
	target.SSH.Bastion = bastion
	return target
}

func TestBastionsAreShared(t *testing.T) {
	f := newFixture(t)
	outer, inner := f.serve(&server{}), f.serve(&server{})
	var targets []Target
	for range maxHandshakes + 4 {
		targets = append(targets, behind(f.serve(&server{}), "jump@"+outer.address+","+inner.address))
	}
	pool := f.pool()
	runAll := func(wantLogins int32) {
		t.Helper()
		var group errgroup.Group
		for _, target := range targets {
			group.Go(func() error { return f.try(pool.Host(target)) })
		}
		f.ok(group.Wait())
		equal(f, "logins", [2]int32{outer.logins.Load(), inner.logins.Load()}, [2]int32{wantLogins, wantLogins})
	}
	runAll(1)
	equal(f, "address", pool.Host(targets[0]).RemoteAddr(), netip.Addr{})
	pool.Retain(targets[:1])
	runAll(1)
	pool.Retain(nil)
	runAll(2)
	outer.each(func(c *faultyConn) { c.forgotten.Store(true) })
	runAll(3)
}

func TestBastionErrors(t *testing.T) {
	f := newFixture(t)
	s, good := f.serve(&server{}), f.serve(&server{})
	unknown, closed := f.stranger(&server{}), f.serve(&server{noForwarding: true})
	pool := f.pool()
	f.fails(f.try(pool.Host(behind(s, unknown.address))), ErrHostKey, "bastion")
	f.fails(f.try(pool.Host(behind(s, closed.address))), ErrForwardingDenied)
	f.fails(f.try(pool.Host(behind(s, f.closedPort()))), ErrUnreachable, "bastion")
	err := f.try(pool.Host(behind(&server{address: f.closedPort()}, good.address)))
	f.fails(err, ErrUnreachable)
	equal(f, "taken for a tunnel's error", errors.Is(err, ErrRefused), false)
	equal(f, "direct dials", s.dials.Load(), 0)

	key, err := pool.Scan(t.Context(), behind(s, good.address))
	f.ok(err)
	equal(f, "scanned key", key.String(), HostKey{s.hostKeys[0].PublicKey()}.String())
}

func TestHandshakesThroughABastionAreCapped(t *testing.T) {
	f := newFixture(t)
	f.options.ConnectTimeout = time.Hour
	bastion, pool := f.serve(&server{}), f.pool()
	const hosts = 3 * maxHandshakes
	var unfinished atomic.Int32
	arrived := make(chan int32, hosts)
	release := make(chan struct{})
	results := make(chan error, hosts)
	for range hosts {
		slow := &server{address: listen(t, "127.0.0.1:0", func(net.Conn) {
			arrived <- unfinished.Add(1)
			<-release
			unfinished.Add(-1)
		})}
		go func() { results <- f.try(pool.Host(behind(slow, bastion.address))) }()
	}
	for i := range hosts {
		equal(f, "within the cap", <-arrived <= maxHandshakes, true)
		if i+1 >= maxHandshakes {
			release <- struct{}{}
		}
	}
	close(release)
	for range hosts {
		f.fails(<-results, ErrUnreachable)
	}
	equal(f, "bastion logins", bastion.logins.Load(), 1)
}

// Were hosts to queue first, each batch of them would try the refused key again.
func TestRefusalAtABastionNeedsNoPlaceInTheQueue(t *testing.T) {
	f := newFixture(t)
	bastion, pool := f.serve(&server{authorized: newSigner().PublicKey()}), f.pool()
	target := behind(f.serve(&server{}), bastion.address)
	queue := expect.Must(pool.bastionLink(&link{}, expect.Must(pool.route(target))[:1])).handshakes
	for range cap(queue) {
		queue <- struct{}{}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	f.fails(pool.Host(target).Run(ctx, Command{}), ErrLogin, "bastion")
}
