package daemon

import (
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile/internal/sitetest"
	"keelson.dev/keelson/state"
)

func TestTheLoopLeavesARefusedLoginAloneUntilARetry(t *testing.T) {
	s := newSite(t)
	var logins atomic.Int64
	address, _ := sitetest.RefusingServer(t, func() { logins.Add(1) })
	_, port, _ := net.SplitHostPort(address)
	s.options.SSH.AcceptNewHostKeys, s.options.SSH.KnownHosts = true, filepath.Join(t.TempDir(), "hosts")
	s.seedWith(strings.Replace(sitetest.File, "name: prod,", "name: prod, ssh: {port: "+port+"},", 1))
	s.interval = time.Millisecond
	l := s.loop()
	l.awaitPasses(5)
	expect.Same(t, 2, logins.Load())
	l.shows("SSH login refused")

	expect.Must(s.store().Submit(state.Request{Kind: state.RequestRetry}))
	l.eventually("the login is tried again", func() bool { return logins.Load() == 4 })
}
