package ssh

import (
	"context"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
)

func TestSilentHostIsNotWaitedForTwice(t *testing.T) {
	f := newFixture(t)
	f.options.ConnectTimeout = time.Hour
	s := f.serve(&server{})
	bastion := f.serve(&server{})
	pool := f.pool()
	pool.tick, pool.recheck = 100*time.Millisecond, time.Millisecond
	h := pool.Host(behind(s, bastion.address))
	f.ok(f.try(h))
	s.each(func(c *faultyConn) { c.silent.Store(true) })
	bastion.dropping.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 2 {
		f.fails(h.Run(ctx, Command{}), ErrUnreachable, s.address+" does not answer")
	}
	bastion.dropping.Store(false)
	pool.recheck = time.Minute
	f.ok(f.try(h))
}

func TestDialLimit(t *testing.T) {
	f := newFixture(t)
	var record silenceRecord
	limit := func() time.Duration { return record.dialLimit(10*time.Second, 3*time.Second) }
	equal(f, "at first", limit(), 10*time.Second)
	record.answered(5 * time.Second)
	record.fellSilent()
	equal(f, "after a silence, with a slow resolver", limit(), 8*time.Second)
	record.since = record.since.Add(-suspectTime)
	equal(f, "long after it", limit(), 10*time.Second)
	record.fellSilent()
	record.answered(0)
	equal(f, "after an answer", limit(), 10*time.Second)
}

// brokenChannel is what the library makes of a link that dies as it widens the window: data, with the failed write's
// error.
type brokenChannel struct{ ssh.Channel }

func (c brokenChannel) Read(p []byte) (int, error) {
	n, _ := c.Channel.Read(p)
	return n, &net.OpError{Op: "write", Err: syscall.EPIPE}
}

func TestLinkDiesUnderOutput(t *testing.T) {
	f := newFixture(t)
	h := f.host(f.serve(&server{}))
	conn := expect.Must(expect.Must(h.pool.hostLink(h.target)).get(t.Context()))
	session := expect.Must(conn.openSession(t.Context()))
	session.Channel = brokenChannel{session.Channel}
	stdin, feed := io.Pipe()
	defer feed.Close()
	r := newRun(conn, session, Command{Script: "cat", Stdin: stdin}, "")
	go func() {
		<-r.begun
		conn.close()
	}()
	f.fails(r.wait(t.Context(), lingerTime), ErrLinkLost)
}
