package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// By default sshd allows 10 sessions a connection and 10 unfinished logins.
	maxSessions   = 8
	maxHandshakes = 8

	// A link is dead after 12 to 15 seconds without a byte from the server.
	keepaliveInterval = 3 * time.Second
	silentIntervals   = 4

	// sshd frees a session a moment after it has told us of its end.
	sessionRetries = 3
)

// connection is one login.
type connection struct {
	hop       hop
	client    *ssh.Client
	transport *watchedConn
	remote    netip.Addr
	dead      chan struct{}
	closeOnce sync.Once
	slots     chan struct{}

	mu sync.Mutex
	// sessions counts those that are open or being opened.
	sessions int
	// ended is closed and replaced whenever that count falls.
	ended chan struct{}
	// sudoRefused is when sudo last refused our password.
	sudoRefused time.Time
}

// watchedConn notes that bytes arrive. Any bytes will do as a sign of life: on
// a slow link a keepalive may wait a long time behind an upload.
type watchedConn struct {
	net.Conn
	heard atomic.Bool
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}

func newConnection(h hop, client *ssh.Client, transport *watchedConn, keepalive time.Duration) *connection {
	c := &connection{
		hop: h, client: client, transport: transport,
		dead: make(chan struct{}), ended: make(chan struct{}), slots: make(chan struct{}, maxSessions),
	}
	if tcp, ok := transport.RemoteAddr().(*net.TCPAddr); ok {
		c.remote = tcp.AddrPort().Addr().Unmap()
	}
	go func() {
		_ = client.Wait()
		c.close()
	}()
	go c.watch(keepalive)
	return c
}

func (c *connection) close() {
	c.closeOnce.Do(func() {
		close(c.dead)
		_ = c.transport.Close()
	})
}

func (c *connection) alive() bool {
	select {
	case <-c.dead:
		return false
	default:
		return true
	}
}

func (c *connection) watch(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var asking atomic.Bool
	for silent := 0; silent < silentIntervals; {
		select {
		case <-c.dead:
			return
		case <-ticker.C:
		}
		if c.transport.heard.Swap(false) {
			silent = 0
			continue
		}
		silent++
		if asking.CompareAndSwap(false, true) {
			go func() {
				_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
				asking.Store(false)
			}()
		}
	}
	c.close()
}

// channel is an SSH channel with the requests that the server sends on it.
type channel struct {
	ssh.Channel
	requests <-chan *ssh.Request
}

// open returns an *ssh.OpenChannelError if the server says no, and errStale if it is gone.
func (c *connection) open(ctx context.Context, kind string, payload []byte) (channel, error) {
	type result struct {
		channel channel
		err     error
	}
	results := make(chan result)
	go func() {
		opened, requests, err := c.client.OpenChannel(kind, payload)
		select {
		case results <- result{channel{opened, requests}, err}:
			return
		case <-ctx.Done():
		case <-c.dead:
		}
		if err == nil {
			_ = opened.Close()
			ssh.DiscardRequests(requests)
		}
	}()
	select {
	case r := <-results:
		if _, refused := errors.AsType[*ssh.OpenChannelError](r.err); r.err != nil && !refused {
			return channel{}, errStale
		}
		return r.channel, r.err
	case <-c.dead:
		return channel{}, errStale
	case <-ctx.Done():
		return channel{}, ctx.Err()
	}
}

// openSession waits for room under our cap, and under the server's where
// that is lower. The caller must call endSession once the channel is closed.
func (c *connection) openSession(ctx context.Context) (channel, error) {
	select {
	case c.slots <- struct{}{}:
	case <-c.dead:
		return channel{}, errStale
	case <-ctx.Done():
		return channel{}, ctx.Err()
	}
	for retries := 0; ; {
		c.mu.Lock()
		c.sessions++
		c.mu.Unlock()
		session, err := c.open(ctx, "session", nil)
		if err == nil {
			return session, nil
		}
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		others, ended := c.uncount(!refused)
		if refused && others > 0 {
			select {
			case <-ended:
				continue
			case <-c.dead:
				err = errStale
			case <-ctx.Done():
				err = ctx.Err()
			}
		} else if refused {
			if retries++; retries <= sessionRetries {
				continue
			}
			err = fmt.Errorf("%w: %s allows no session (%w); check MaxSessions in its sshd_config", ErrLogin, c.hop, err)
		}
		<-c.slots
		return channel{}, err
	}
}

func (c *connection) endSession() {
	c.uncount(true)
	<-c.slots
}

// uncount takes one session off the count, and wakes those who wait if that
// made room or if nobody is left to wake them.
func (c *connection) uncount(madeRoom bool) (others int, ended <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions--
	if madeRoom || c.sessions == 0 {
		close(c.ended)
		c.ended = make(chan struct{})
	}
	return c.sessions, c.ended
}
