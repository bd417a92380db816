package ssh

import (
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// A quiet server is asked for a sign of life after 2 to 3 seconds, and has 9 more to give one.
	tickInterval = time.Second
	askAfter     = 2
	deadAfter    = askAfter + 9

	// recheckTime leaves room for TCP's tries at 0, 1 and 3 seconds. A kernel answers those however busy its host is.
	recheckTime = 3500 * time.Millisecond
	// suspectTime is how long after a silence a dial is no more than a recheck.
	suspectTime = 2 * time.Minute
)

// watchedConn notes that bytes arrive. Any bytes will do as a sign of life: on
// a slow link a keepalive may wait a long time behind an upload.
type watchedConn struct {
	net.Conn
	// socket is nil in a tunnel.
	socket syscall.RawConn
	heard  atomic.Bool
}

func watched(raw net.Conn) *watchedConn {
	c := &watchedConn{Conn: raw}
	if tcp, ok := raw.(*net.TCPConn); ok {
		c.socket, _ = tcp.SyscallConn()
	}
	return c
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(true)
		if c.socket != nil {
			acknowledge(c.socket)
		}
	}
	return n, err
}

// watch closes the connection once its server is silent. It counts ticks and
// not time, so that a pause of this process is not held against the server.
func (c *connection) watch(tick time.Duration, record *silenceRecord) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var asking atomic.Bool
	for silent := 0; silent < deadAfter; {
		select {
		case <-c.dead:
			return
		case <-ticker.C:
		}
		silent++
		if c.transport.heard.Swap(false) {
			silent = 0
		}
		if silent >= askAfter && asking.CompareAndSwap(false, true) {
			go func() {
				_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
				asking.Store(false)
			}()
		}
	}
	record.fellSilent()
	c.close()
}

// silenceRecord spares a server that has just let a whole time limit pass from being
// waited for as long again, in this pass and the next ones.
type silenceRecord struct {
	mu    sync.Mutex
	since time.Time
	// lastDial is how long the last answer took, with the look-up of the name.
	lastDial time.Duration
}

func (s *silenceRecord) fellSilent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since = time.Now()
}

func (s *silenceRecord) answered(after time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since, s.lastDial = time.Time{}, after
}

// dialLimit is how long the server has to accept a TCP connection.
func (s *silenceRecord) dialLimit(full, recheck time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.since) < suspectTime {
		return min(full, recheck+s.lastDial)
	}
	return full
}
