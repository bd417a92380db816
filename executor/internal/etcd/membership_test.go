//go:build lab

package etcd

import (
	"errors"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

func TestGrowAndShrink(t *testing.T) {
	for _, release := range []string{etcdtest.Etcd, etcdtest.OldEtcd} {
		t.Run(release, func(t *testing.T) {
			c := newCluster(t, release, "a")
			members := c.first
			for _, name := range []string{"b", "c"} {
				p, id := c.learner(name, members...)
				members = append(members, p)
				c.start(p, "existing", members...)
				for range 2 {
					expect.OK(t, c.Promote(c.ctx, at(members...), id, nil))
				}
			}
			a, b, last := members[0], members[1], members[2]
			seen := c.want(at(a), "a b c")
			if got := a.in(seen).Version.String(); !strings.HasSuffix(release, got) {
				t.Errorf("the version is %s", got)
			}
			for _, p := range []*process{a, b} {
				expect.OK(t, c.MoveLeader(c.ctx, at(p), p.in(seen).ID, at(last)))
				// Only the member that leaves is named.
				expect.OK(t, c.Remove(c.ctx, at(p), p.in(seen).ID, nil))
				expect.OK(t, c.Remove(c.ctx, at(members...), p.in(seen).ID, nil))
			}
			c.want(at(members...), "c")
			expect.OK(t, c.MoveLeader(c.ctx, at(last), last.in(seen).ID, nil))
			wantError(t, c.Remove(c.ctx, at(last), last.in(seen).ID, nil), "only voter")
		})
	}
}

func TestLearnerThatNeverStarts(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a")
	through := at(c.first...)
	b, id := c.learner("b", c.first...)
	again, err := c.AddLearner(c.ctx, through, b.address, nil)
	expect.OK(t, err)
	if got := b.in(again); got.ID != id || got.Name != "" || got.Healthy || got.Problem == "" {
		t.Errorf("added twice, it is %+v", got)
	}
	_, err = c.AddLearner(c.ctx, through, etcdtest.Address(), nil)
	wantError(t, err, "remove the other learner first")
	wantError(t, c.UpdatePeer(c.ctx, through, id, etcdtest.Address()), "it is a learner")
	wantError(t, c.Promote(c.briefly(), through, id, nil), "never started")
	expect.OK(t, c.Remove(c.ctx, through, id, nil))
	c.want(through, "a")
	wantError(t, c.Promote(c.ctx, through, id, nil), "no such member")
}

func TestDeadLearnerIsNotPromoted(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a")
	a := c.first[0]
	b, id := c.learner("b", a)
	c.start(b, "existing", a, b)
	c.want(at(a), "a b(learner)")
	// With this much log, the learner's last entries no longer decide whether it counts as caught up.
	conn, _, err := c.connect(a.address)
	expect.OK(t, err)
	for range 100 {
		_, err := pb.NewKVClient(conn).Put(c.ctx, &pb.PutRequest{Key: []byte("key")})
		expect.OK(t, err)
	}
	b.stop()
	wantError(t, c.Promote(c.briefly(), at(a), id, nil), "stopped answering")
	c.want(at(a), "a b(learner)(down)")
}

func TestCheckHoldsEveryChange(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a")
	a, refusal := c.first[0], errors.New("not safe")
	refuse := func(facts.Etcd) error { return refusal }
	_, addErr := c.AddLearner(c.ctx, at(a), etcdtest.Address(), refuse)
	b, id := c.learner("b", a)
	c.start(b, "existing", a, b)
	for _, err := range []error{addErr, c.Promote(c.ctx, at(a), id, refuse), c.Remove(c.ctx, at(a), id, refuse)} {
		if !errors.Is(err, refusal) {
			t.Errorf("got %v, want the check's refusal", err)
		}
	}
	c.want(at(a), "a b(learner)")
}

func TestMoveLeader(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	through := at(c.first...)
	for _, successor := range c.first {
		seen := c.want(through, "a b c")
		for _, other := range c.first {
			if other != successor {
				expect.OK(t, c.MoveLeader(c.ctx, through, other.in(seen).ID, at(successor)))
			}
		}
		if seen := c.want(through, "a b c"); !successor.in(seen).Leader {
			t.Errorf("%s does not lead in %+v", successor.name, seen)
		}
	}
}

func TestReplaceDeadMember(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	a, b, dead := c.first[0], c.first[1], c.first[2]
	c.want(at(a), "a b c")
	dead.stop()
	through := at(c.first...)
	seen := c.want(through, "a b c(down)")
	_, err := c.AddLearner(c.briefly(), through, etcdtest.Address(), nil)
	wantError(t, err, "unhealthy cluster")
	expect.OK(t, c.Remove(c.ctx, through, dead.in(seen).ID, nil))
	d, id := c.learner("d", a, b)
	c.start(d, "existing", a, b, d)
	expect.OK(t, c.Promote(c.ctx, through, id, nil))
	c.want(through, "a b d")
}

func TestUpdatePeer(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	a, b, moved := c.first[0], c.first[1], c.first[2]
	id := moved.in(c.want(at(a), "a b c")).ID
	wantError(t, c.UpdatePeer(c.ctx, at(a), id, b.address), "has that address")
	moved.stop()
	moved.address = etcdtest.Address()
	c.start(moved, "existing", c.first...)
	for range 2 {
		expect.OK(t, c.UpdatePeer(c.ctx, at(c.first...), id, moved.address))
	}
	if got := moved.in(c.want(at(a), "a b c")); got.ID != id || got.PeerURL != facts.PeerURL(moved.address) {
		t.Errorf("it is %+v", got)
	}
}

func TestNoQuorum(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	a, b, gone := c.first[0], c.first[1], c.first[2]
	through := at(c.first...)
	id := gone.in(c.want(through, "a b c")).ID
	b.stop()
	gone.stop()
	seen := c.await(through, func(seen facts.Etcd) bool { return len(seen.Members) == 3 })
	if seen.HasQuorum() || a.in(seen).Healthy || a.in(seen).Leader {
		t.Errorf("one of three shows %+v", seen)
	}
	wantError(t, c.Remove(c.briefly(), through, id, nil), "no quorum")
	_, err := c.AddLearner(c.briefly(), through, etcdtest.Address(), nil)
	wantError(t, err, "no quorum")

	// No request waited in a log for the quorum's return.
	c.start(b, "existing", c.first...)
	c.want(through, "a b c(down)")

	a.stop()
	b.stop()
	if seen := c.Observe(c.ctx, through); !strings.Contains(seen.Problem, "no etcd member answers") {
		t.Errorf("with all stopped: %+v", seen)
	}
}

func TestStrangerAtAMembersAddress(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	a, b, reinstalled := c.first[0], c.first[1], c.first[2]
	c.want(at(a), "a b c")
	reinstalled.stop()
	reinstalled.data = t.TempDir()
	c.start(reinstalled, "new", reinstalled)
	c.healthy(reinstalled)
	if got := reinstalled.in(c.want(at(c.first...), "a b c(down)")); !strings.Contains(got.Problem, "another cluster") {
		t.Errorf("it is %+v", got)
	}
	stranger := c.blank("stranger")
	c.start(stranger, "new", stranger)
	c.healthy(stranger)
	if seen := c.Observe(c.ctx, at(b, stranger)); !strings.Contains(seen.Problem, "different clusters") {
		t.Errorf("one against one shows %+v", seen)
	}
}

func TestAlarmAndClose(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a")
	a := c.first[0]
	conn, _, err := c.connect(a.address)
	expect.OK(t, err)
	alarm := &pb.AlarmRequest{
		Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: a.in(c.want(at(a), "a")).ID,
	}
	_, err = pb.NewMaintenanceClient(conn).Alarm(c.ctx, alarm)
	expect.OK(t, err)
	c.Reconnect()
	if seen := c.want(at(a), "a"); len(seen.Alarms) != 1 || seen.Alarms[0] != "NOSPACE" {
		t.Errorf("the alarms are %v", seen.Alarms)
	}
	c.Close()
	if seen := c.Observe(c.ctx, at(a)); !strings.Contains(seen.Problem, "closed") {
		t.Errorf("a closed client saw %+v", seen)
	}
}
