package daemon

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxConnections leaves passes most of the descriptors, even where the limit is 256.
	maxConnections = 64
	// connectionGrace is the time that a client has to be served, however many wait behind it.
	connectionGrace = 50 * time.Millisecond
)

// connectionLimit makes room for a new client by closing the connection that has stood still longest.
// A limit that only waited for room would let idle clients lock out health checks until they timed out.
type connectionLimit struct {
	mu sync.Mutex
	// open is in the order of the last change of state.
	open []trackedConnection
	// closed tells a client that waits for room of a connection that has ended.
	closed chan struct{}
}

func newConnectionLimit() *connectionLimit { return &connectionLimit{closed: make(chan struct{}, 1)} }

type trackedConnection struct {
	net.Conn
	since time.Time
}

// track is an http.Server's ConnState. The server accepts nobody while the call for a new connection lasts.
func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		for wait := l.admit(conn); wait > 0; wait = l.admit(conn) {
			select {
			case <-l.closed:
			case <-time.After(wait):
			}
		}
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.open, func(open trackedConnection) bool { return open.Conn == conn })
	if i < 0 {
		return
	}
	l.open = slices.Delete(l.open, i, i+1)
	if state == http.StateActive || state == http.StateIdle {
		l.open = append(l.open, trackedConnection{conn, time.Now()})
		return
	}
	select {
	case l.closed <- struct{}{}:
	default:
	}
}

// admit takes the connection, or says how long the oldest may still stay.
func (l *connectionLimit) admit(conn net.Conn) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) >= maxConnections {
		oldest := l.open[0]
		if wait := connectionGrace - time.Since(oldest.since); wait > 0 {
			return wait
		}
		oldest.Close()
		l.open = slices.Delete(l.open, 0, 1)
	}
	l.open = append(l.open, trackedConnection{conn, time.Now()})
	return 0
}
