package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// A connection is dead after this much silence, and as long again without the answer to a ping.
	pingAfter        = 5 * time.Second
	handshakeTimeout = 10 * time.Second
	// dialTimeout leaves Dial the time to try several servers.
	dialTimeout = time.Minute
)

var errClosed = errors.New("the Kubernetes client is closed")

// link carries requests to the API. It switches off client-go's own retries,
// which pause for whole seconds, also in calls that must answer at once.
type link struct {
	config Config

	mu      sync.Mutex
	current *pool
}

// pool is a transport and the context that all its connections end with.
type pool struct {
	transport *http.Transport
	end       context.CancelFunc
}

func newLink(config Config) *link {
	l := &link{config: config}
	l.current = l.newPool()
	return l
}

func (l *link) newPool() *pool {
	life, end := context.WithCancel(context.Background())
	return &pool{end: end, transport: &http.Transport{
		DialTLSContext:    func(context.Context, string, string) (net.Conn, error) { return l.dial(life) },
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
	}}
}

func (l *link) reset(forGood bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		return
	}
	l.current.end()
	l.current = nil
	if !forGood {
		l.current = l.newPool()
	}
}

// RoundTrip implements http.RoundTripper.
func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	l.mu.Lock()
	current := l.current
	l.mu.Unlock()
	if current == nil {
		return nil, errClosed
	}
	response, err := current.transport.RoundTrip(request)
	if err != nil {
		return nil, &linkError{err}
	}
	response.Header.Del("Retry-After")
	response.Body = linkBody{response.Body}
	return response, nil
}

func (l *link) dial(life context.Context) (net.Conn, error) {
	dialing, cancel := context.WithTimeout(life, dialTimeout)
	defer cancel()
	raw, err := l.config.Dial(dialing)
	if err != nil {
		return nil, err
	}
	near := bridge(life, raw)
	config := l.config.TLS().Clone()
	if config == nil {
		near.Close()
		return nil, errors.New("there is no client certificate for the API")
	}
	config.NextProtos = []string{"h2", "http/1.1"}
	conn := tls.Client(near, config)
	greeting, cancel := context.WithTimeout(life, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(greeting); err != nil {
		near.Close()
		return nil, err
	}
	return conn, nil
}

// bridge returns a connection that carries raw's traffic until life ends. An
// SSH channel has no deadlines, and closing one to a dead host wakes no reader.
func bridge(life context.Context, raw net.Conn) net.Conn {
	near, far := net.Pipe()
	forget := context.AfterFunc(life, func() {
		far.Close()
		raw.Close()
	})
	relay := func(to, from net.Conn) {
		// Whatever ends the copy, the reader of near sees the connection end.
		_, _ = io.Copy(to, from)
		forget()
		far.Close()
		raw.Close()
	}
	go relay(far, raw)
	go relay(raw, far)
	return near
}

// linkError is a failure to reach the API. It hides its cause from client-go,
// which retries by an error's text; explain brings the cause back.
type linkError struct{ cause error }

func (*linkError) Error() string { return "no answer from the API" }

// linkBody marks a response that breaks off as a failure of the link.
type linkBody struct{ io.ReadCloser }

func (b linkBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, &linkError{err}
	}
	return n, err
}
