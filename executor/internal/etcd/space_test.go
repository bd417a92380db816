//go:build lab

package etcd

import (
	"errors"
	"syscall"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

// restart gives a member more flags.
func (c *cluster) restart(p *process, flags ...string) {
	c.t.Helper()
	p.stop()
	p.flags = flags
	c.start(p, "existing", c.first...)
	c.healthy(p)
}

func (c *cluster) kv(p *process) pb.KVClient {
	c.t.Helper()
	conn, _, err := c.connect(p.address)
	expect.OK(c.t, err)
	return pb.NewKVClient(conn)
}

// fill overwrites one key until etcd refuses.
func (c *cluster) fill(p *process) {
	c.t.Helper()
	for {
		_, err := c.kv(p).Put(c.ctx, &pb.PutRequest{Key: []byte("key"), Value: make([]byte, 100<<10)})
		if errors.Is(rpctypes.Error(err), rpctypes.ErrNoSpace) {
			return
		}
		expect.OK(c.t, err)
	}
}

func TestAnEtcdFullOfHistoryTakesWritesAgain(t *testing.T) {
	const quota = 4 << 20
	for _, release := range []string{etcdtest.Etcd, etcdtest.OldEtcd} {
		t.Run(release, func(t *testing.T) {
			c := newCluster(t, release, "a", "b", "c")
			a := c.first[0]
			for _, p := range c.first {
				expect.Same(t, 2<<30, expect.Must(c.Quota(c.ctx, p.address)))
				c.restart(p, "--quota-backend-bytes=4194304")
				expect.Same(t, quota, expect.Must(c.Quota(c.ctx, p.address)))
			}
			c.want(at(a), "a b c")
			c.fill(a)
			c.await(at(a), facts.Etcd.OutOfSpace)
			wantError(t, c.CheckWrites(c.ctx, a.address), "space exceeded")
			expect.Same(t, false, expect.Must(c.Compacted(c.ctx, a.address)))

			// Each call can be made twice, as after a kill.
			for range 2 {
				expect.OK(t, c.Compact(c.ctx, at(a)))
				expect.Same(t, true, expect.Must(c.Compacted(c.ctx, a.address)))
				for _, p := range c.first {
					expect.OK(t, c.Defragment(c.ctx, p.address))
					if size, _ := p.in(c.want(at(a), "a b c")).Size.Get(); size.File == 0 || size.File > quota/8 {
						t.Errorf("%s is left with %+v", p.name, size)
					}
				}
				expect.OK(t, c.Disarm(c.ctx, a.address))
				expect.OK(t, c.CheckWrites(c.ctx, a.address))
			}
			expect.Same(t, false, c.want(at(a), "a b c").OutOfSpace())
			kept := expect.Must(c.kv(a).Range(c.ctx, &pb.RangeRequest{Key: []byte("key")}))
			expect.Same(t, 100<<10, len(kept.Kvs[0].Value))
		})
	}
}

func TestAWriteCheckFindsSettingsThatAReadDoesNot(t *testing.T) {
	for flag, want := range map[string]string{
		"--quota-backend-bytes=8192": "space exceeded", "--max-request-bytes=1024": "too large",
		"--max-txn-ops=0": "too many operations",
	} {
		t.Run(flag, func(t *testing.T) {
			c := newCluster(t, etcdtest.Etcd, "a")
			a := c.first[0]
			c.restart(a, flag)
			wantError(t, c.CheckWrites(c.ctx, a.address), want)

			c.restart(a)
			expect.OK(t, c.Disarm(c.ctx, a.address))
			expect.OK(t, c.CheckWrites(c.ctx, a.address))
			expect.Same(t, 1, expect.Must(newest(c.ctx, c.kv(a))))
		})
	}
}

func TestDisarmLiftsTheNOSPACEOfFormerMembersAndLeavesCORRUPT(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a")
	a := c.first[0]
	conn, _, err := c.connect(a.address)
	expect.OK(t, err)
	for id, alarm := range []pb.AlarmType{pb.AlarmType_NOSPACE, pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT} {
		raise := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: alarm, MemberID: uint64(id + 1)}
		expect.Must(pb.NewMaintenanceClient(conn).Alarm(c.ctx, raise))
	}
	expect.OK(t, c.Disarm(c.ctx, a.address))
	expect.Same(t, []string{facts.AlarmCorrupt}, c.want(at(a), "a").Alarms)
}

func TestSilenceAloneIsNotALostQuorum(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	a, b := c.first[0], c.first[1]
	for _, p := range c.first[1:] {
		p.stop()
	}
	seen := c.await(at(c.first...), func(seen facts.Etcd) bool { return len(seen.Members) == 3 && a.in(seen).Down() })
	expect.Same(t, false, seen.Quorum.Known())
	expect.Same(t, true, b.in(seen).Unknown && errors.Is(c.LastDial(b.address), syscall.ECONNREFUSED))
}
