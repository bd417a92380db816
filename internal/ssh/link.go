package ssh

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// errStale marks a connection that turned out dead before anything was started on it.
var errStale = errors.New("the connection broke")

// link holds at most one connection to one server, and makes it again when it has died.
type link struct {
	dial func(context.Context) (*connection, error)
	// handshakes caps the logins in progress through a bastion.
	handshakes chan struct{}
	// via is the bastion of the latest dial. The pool's mutex guards it.
	via     *link
	silence silenceRecord

	mu      sync.Mutex
	retired bool
	conn    *connection
	dialing *sharedDial
}

// sharedDial is one dial, for all who wait for it.
type sharedDial struct {
	cancel context.CancelFunc
	done   chan struct{}
	conn   *connection
	err    error
}

// withConnection calls open, and once more on a new connection if the first
// was dead. That is how a host that was power-cycled since its last use is
// reached without an error. A failed dial or login is never repeated.
func withConnection[T any](ctx context.Context, l *link, open func(*connection) (T, error)) (T, error) {
	var none T
	for redialled := false; ; redialled = true {
		conn, err := l.get(ctx)
		if err != nil {
			return none, err
		}
		opened, err := open(conn)
		if !errors.Is(err, errStale) {
			return opened, err
		}
		conn.close()
		if redialled {
			return none, fmt.Errorf("%w: %s: %w right after the login; check the network and sshd's log",
				ErrUnreachable, conn.hop.address(), err)
		}
	}
}

func (l *link) get(ctx context.Context) (*connection, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l.mu.Lock()
	if l.retired {
		l.mu.Unlock()
		return nil, errPoolClosed
	}
	if conn := l.conn; conn != nil && conn.alive() {
		l.mu.Unlock()
		return conn, nil
	}
	if l.dialing == nil {
		// The dial serves others too, so it outlives a caller who gives up.
		dialCtx, cancel := context.WithCancel(context.Background())
		l.dialing = &sharedDial{cancel: cancel, done: make(chan struct{})}
		go l.run(dialCtx, l.dialing)
	}
	a := l.dialing
	l.mu.Unlock()

	select {
	case <-a.done:
		return a.conn, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *link) run(ctx context.Context, a *sharedDial) {
	defer close(a.done)
	defer a.cancel()
	conn, err := l.dial(ctx)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.dialing = nil
	if l.retired {
		if conn != nil {
			conn.close()
		}
		conn, err = nil, errPoolClosed
	}
	l.conn, a.conn, a.err = conn, conn, err
}

func (l *link) live() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil && l.conn.alive() {
		return l.conn
	}
	return nil
}

func (l *link) disconnect() {
	if conn := l.live(); conn != nil {
		conn.close()
	}
}

func (l *link) retire() {
	l.mu.Lock()
	l.retired = true
	if l.dialing != nil {
		l.dialing.cancel()
	}
	l.mu.Unlock()
	l.disconnect()
}
