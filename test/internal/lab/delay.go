package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// directPort leads to a host's SSH port past the relay, for the relay itself.
const directPort = 10022

// SlowLink delays SSH from the lab's own programs to hosts; traffic between hosts stays fast.
// It is a TCP relay, since many kernels lack netem, so it has no slow start and loses no packet.
type SlowLink struct {
	roundTrip time.Duration
	stop      context.CancelFunc
	relays    sync.WaitGroup
	carried   atomic.Int64
}

// DelaySSH adds a time to each round trip of new connections to the hosts, until Close. One link can exist at a time.
func DelaySSH(ctx context.Context, roundTrip time.Duration, hosts ...*Host) (*SlowLink, error) {
	link := &SlowLink{roundTrip: roundTrip}
	ctx, link.stop = context.WithCancel(ctx)
	var rules strings.Builder
	rules.WriteString("create table ip slow\nadd chain ip slow out { type nat hook output priority -100; }\n")
	for _, h := range hosts {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			link.stop()
			return nil, err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		link.relays.Go(func() { link.serve(ctx, listener, netip.AddrPortFrom(h.Address, directPort)) })
		fmt.Fprintf(&rules, "add rule ip slow out ip daddr %s tcp dport 22 dnat to %s\n", h.Address, listener.Addr())
		fmt.Fprintf(&rules, "add rule ip slow out ip daddr %s tcp dport %d dnat to %[1]s:22\n", h.Address, directPort)
	}
	if err := feed(ctx, rules.String(), "nft", "-f", "-"); err != nil {
		link.stop()
		return nil, fmt.Errorf("divert SSH to the relay, which needs nftables' NAT in the kernel: %w", err)
	}
	return link, nil
}

// Connections counts those that the link has carried.
func (s *SlowLink) Connections() int { return int(s.carried.Load()) }

// Close ends the link's connections, and makes new ones fast again.
func (s *SlowLink) Close() error {
	s.stop()
	s.relays.Wait()
	return execute(context.Background(), "nft", "delete", "table", "ip", "slow")
}

func (s *SlowLink) serve(ctx context.Context, listener net.Listener, to netip.AddrPort) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		s.relays.Go(func() { s.relay(ctx, near, to) })
	}
}

func (s *SlowLink) relay(ctx context.Context, near net.Conn, to netip.AddrPort) {
	defer near.Close()
	// A server learns of a connection after the three packets of TCP's handshake.
	time.Sleep(s.roundTrip * 3 / 2)
	far, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
	if err != nil {
		return
	}
	s.carried.Add(1)
	hangUp := func() { _ = errors.Join(near.Close(), far.Close()) }
	defer context.AfterFunc(ctx, hangUp)()
	var directions sync.WaitGroup
	directions.Go(func() { copyLate(far, near, s.roundTrip/2); hangUp() })
	directions.Go(func() { copyLate(near, far, s.roundTrip/2); hangUp() })
	directions.Wait()
}

// copyLate writes each piece a fixed time after it was read, and reads on meanwhile, so delays do not add up.
// It returns when the reader ends.
func copyLate(to io.Writer, from io.Reader, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan piece, 1024)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if n > 0 {
				inFlight <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
			}
			if err != nil {
				return
			}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		// The opposite direction sees a dead connection too, and hangs up.
		_, _ = to.Write(p.data)
	}
}
