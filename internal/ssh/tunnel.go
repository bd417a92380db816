package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// Dial opens a TCP connection from the host to address, which is host:port as
// the host sees it. As with net.Dialer, ctx governs only the opening.
func (h *Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	l, err := h.pool.hostLink(h.target)
	if err != nil {
		return nil, err
	}
	return withConnection(ctx, l, func(conn *connection) (net.Conn, error) { return conn.tunnel(ctx, address) })
}

func (c *connection) tunnel(ctx context.Context, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("open a tunnel: %w", err)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("open a tunnel: %q has no valid port", address)
	}
	// RFC 4254, section 7.2.
	opened, err := c.open(ctx, "direct-tcpip", ssh.Marshal(struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}{host, uint32(port), "127.0.0.1", 0}))
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, c.tunnelError(address, refusal)
	}
	if err != nil {
		return nil, err
	}
	return newTunnel(opened, address), nil
}

func (c *connection) tunnelError(address string, refusal *ssh.OpenChannelError) error {
	switch {
	case refusal.Reason != ssh.ConnectionFailed:
		return fmt.Errorf("%w: %s will not open a tunnel to %s; allow it with AllowTcpForwarding and PermitOpen in "+
			"sshd_config, and in the key's authorized_keys options",
			ErrForwardingDenied, c.hop.alias, address)
	case strings.Contains(strings.ToLower(refusal.Message), "refused"):
		return fmt.Errorf("%w from %s to %s", ErrRefused, c.hop.alias, address)
	}
	return fmt.Errorf("%w from %s to %s (%s)", ErrNoRoute, c.hop.alias, address, printable(refusal.Message))
}

// tunnel puts a net.Pipe in front of a channel, which has no deadlines of its
// own and whose Close does not wake a reader until the server agrees.
type tunnel struct {
	net.Conn
	remote tunnelAddr
	linger func()
}

func newTunnel(opened channel, address string) *tunnel {
	near, far := net.Pipe()
	go ssh.DiscardRequests(opened.requests)
	go func() {
		_, _ = pour(far, opened)
		_ = far.Close()
	}()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if _, err := pour(opened, far); err != nil {
			// Writers must not hang while the reader still collects what has arrived.
			_, _ = io.Copy(io.Discard, far)
		}
		_ = opened.Close()
	}()
	return &tunnel{Conn: near, remote: tunnelAddr(address), linger: sync.OnceFunc(func() {
		go func() {
			select {
			case <-sent:
			case <-time.After(lingerTime):
				_ = opened.Close()
			}
		}()
	})}
}

func (t *tunnel) Close() error {
	t.linger()
	return t.Conn.Close()
}

func (t *tunnel) RemoteAddr() net.Addr { return t.remote }

// A pipe refuses deadlines once its other end has closed; a TCP connection
// does not, and the next read or write reports the end anyway.
func ignoreClosed(err error) error {
	if errors.Is(err, io.ErrClosedPipe) {
		return nil
	}
	return err
}

func (t *tunnel) SetDeadline(at time.Time) error { return ignoreClosed(t.Conn.SetDeadline(at)) }

func (t *tunnel) SetReadDeadline(at time.Time) error { return ignoreClosed(t.Conn.SetReadDeadline(at)) }

func (t *tunnel) SetWriteDeadline(at time.Time) error {
	return ignoreClosed(t.Conn.SetWriteDeadline(at))
}

type tunnelAddr string

func (tunnelAddr) Network() string  { return "tcp" }
func (a tunnelAddr) String() string { return string(a) }
