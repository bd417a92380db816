// Package etcd observes an etcd cluster, changes its membership and frees its space,
// through tunnels that its caller provides. It does not decide whether a change is
// safe: the caller's check does, before every attempt.
//
// It calls etcd's v3 API through the generated stubs. The balancing client
// above them queues calls while a member is down and picks members itself,
// and here each answer must come from one known member, or fail at once.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"keelson.dev/keelson/internal/facts"
)

// Config says how to reach members. An endpoint is a member's internal address.
type Config struct {
	// Dial opens a raw connection to the endpoint's client port.
	Dial func(ctx context.Context, endpoint netip.Addr) (net.Conn, error)
	// TLS is asked at each new connection. The server name is set to the endpoint.
	TLS func() *tls.Config
}

// Client keeps one connection for each endpoint. It is safe for concurrent use.
type Client struct {
	config Config

	mu     sync.Mutex
	conns  map[netip.Addr]*grpc.ClientConn
	closed bool
	// silent says when an endpoint last let a probe time out, unless it has answered since.
	silent map[netip.Addr]time.Time
	// dials holds how each endpoint's last dial failed, which gRPC passes on only as text.
	dials map[netip.Addr]error
	// quotas holds those that were read since the last dial: only a restart changes one.
	quotas map[netip.Addr]int64
}

// New returns a client that connects when it is first used.
func New(config Config) *Client {
	return &Client{
		config: config, conns: map[netip.Addr]*grpc.ClientConn{}, silent: map[netip.Addr]time.Time{},
		dials: map[netip.Addr]error{}, quotas: map[netip.Addr]int64{},
	}
}

// LastDial is the error of the last dial of an endpoint. It is nil if that succeeded, or is still under way.
func (c *Client) LastDial(endpoint netip.Addr) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dials[endpoint]
}

func (c *Client) dial(ctx context.Context, endpoint netip.Addr) (net.Conn, error) {
	c.mu.Lock()
	delete(c.dials, endpoint)
	delete(c.quotas, endpoint)
	c.mu.Unlock()
	conn, err := c.config.Dial(ctx, endpoint)
	// A dial that was given up says nothing, and a later one may be under way.
	if ctx.Err() == nil {
		c.mu.Lock()
		c.dials[endpoint] = err
		c.mu.Unlock()
	}
	return conn, err
}

// Reconnect drops the open connections, so that the next calls use the current certificates.
func (c *Client) Reconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		hangUp(conn)
	}
	clear(c.conns)
	clear(c.silent)
}

// Close drops the open connections and makes no more.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.Reconnect()
}

var errClosed = errors.New("the etcd client is closed")

// connect returns the endpoint's connection, and whether it was there before.
func (c *Client) connect(endpoint netip.Addr) (conn *grpc.ClientConn, reused bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, false, errClosed
	}
	if conn, ok := c.conns[endpoint]; ok {
		return conn, true, nil
	}
	conn, err = grpc.NewClient("passthrough:///"+netip.AddrPortFrom(endpoint, facts.EtcdClientPort).String(),
		grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return c.dial(ctx, endpoint) }),
		grpc.WithTransportCredentials(currentTLS{credentials.NewTLS(nil), c.config.TLS}),
	)
	if err != nil {
		return nil, false, err
	}
	c.conns[endpoint] = conn
	return conn, false, nil
}

// drop forgets a connection that failed. Kept, it would sit out gRPC's
// back-off while its member is already up again. It reports false if another call was first.
func (c *Client) drop(endpoint netip.Addr, conn *grpc.ClientConn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns[endpoint] != conn {
		return false
	}
	delete(c.conns, endpoint)
	hangUp(conn)
	return true
}

// hangUp does not wait, because closing a tunnel to a dead host can block.
func hangUp(conn *grpc.ClientConn) { go conn.Close() }

// currentTLS asks for the configuration at each handshake, also those that gRPC starts by itself.
type currentTLS struct {
	credentials.TransportCredentials
	config func() *tls.Config
}

func (t currentTLS) ClientHandshake(
	ctx context.Context, authority string, raw net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	config := t.config().Clone()
	if config == nil {
		return nil, nil, errors.New("there is no client certificate for etcd")
	}
	config.ServerName = ""
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, raw)
}

func (t currentTLS) Clone() credentials.TransportCredentials { return t }

// describe is an error's text without gRPC's framing.
func describe(err error) string { return status.Convert(err).Message() }
