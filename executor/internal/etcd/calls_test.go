//go:build lab

package etcd

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

var startedCalls = regexp.MustCompile(`(?m)^grpc_server_started_total\{grpc_method="(\w+)".* ([1-9]\d*)$`)

// calls counts by method the calls that these members have received.
func (c *cluster) calls(processes ...*process) map[string]int {
	c.t.Helper()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: c.config.TLS().Clone(), DisableKeepAlives: true}}
	counts := map[string]int{}
	for _, p := range processes {
		request, err := http.NewRequestWithContext(c.ctx, http.MethodGet,
			fmt.Sprintf("https://%s:%d/metrics", p.address, facts.EtcdClientPort), nil)
		expect.OK(c.t, err)
		response, err := client.Do(request)
		expect.OK(c.t, err)
		text, err := io.ReadAll(response.Body)
		expect.OK(c.t, err)
		expect.OK(c.t, response.Body.Close())
		for _, match := range startedCalls.FindAllStringSubmatch(string(text), -1) {
			count, _ := strconv.Atoi(match[2]) // the pattern admits only digits
			counts[match[1]] += count
		}
	}
	return counts
}

func TestCallsOfAnObservation(t *testing.T) {
	for release, want := range map[string]map[string]int{
		etcdtest.Etcd:    {"Status": 1, "MemberList": 1},
		etcdtest.OldEtcd: {"Status": 1, "MemberList": 1, "Range": 1},
	} {
		t.Run(release, func(t *testing.T) {
			c := newCluster(t, release, "a")
			before := c.calls(c.first...)
			seen := c.Observe(c.ctx, at(c.first...))
			got := c.calls(c.first...)
			for method, count := range before {
				got[method] -= count
				if got[method] == 0 {
					delete(got, method)
				}
			}
			if !seen.HasQuorum() || !maps.Equal(got, want) {
				t.Errorf("it saw %+v with the calls %v, want %v", seen, got, want)
			}
		})
	}
}

func TestNewLeaderDoesNotHoldUpARemoval(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	a, b, old := c.first[0], c.first[1], c.first[2]
	d, id := c.learner("d", c.first...)
	c.start(d, "existing", a, b, old, d)
	expect.OK(t, c.Promote(c.ctx, at(a), id, nil))
	seen := c.Observe(c.ctx, at(a))
	if got := d.in(seen); got.Learner || got.Problem == unawareOfPromotion {
		t.Errorf("once promoted, it is %+v", got)
	}
	for _, p := range c.first {
		expect.OK(t, c.MoveLeader(c.ctx, at(a), p.in(seen).ID, at(d)))
	}
	expect.OK(t, c.Remove(c.ctx, at(a), old.in(seen).ID, nil))
	if asked := c.calls(d)["MemberRemove"]; asked > 2 {
		t.Errorf("the new member was asked %d times", asked)
	}
	c.want(at(a), "a b d")
}

func TestCorruptMemberNeitherLeadsNorGivesTheSnapshot(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a", "b", "c")
	a, bad, other := c.first[0], c.first[1], c.first[2]
	seen := c.want(at(a), "a b c")
	for _, p := range []*process{a, other} {
		expect.OK(t, c.MoveLeader(c.ctx, at(a), p.in(seen).ID, at(bad)))
	}
	conn, _, err := c.connect(a.address)
	expect.OK(t, err)
	_, err = pb.NewMaintenanceClient(conn).Alarm(c.ctx, &pb.AlarmRequest{
		Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT, MemberID: bad.in(seen).ID,
	})
	expect.OK(t, err)
	c.want(at(a), "a b c")
	source, err := c.SnapshotSource(c.ctx, at(a))
	expect.OK(t, err)
	expect.OK(t, c.StreamSnapshot(c.ctx, source, io.Discard))
	if c.calls(bad)["Snapshot"] > 0 {
		t.Error("the snapshot came from the corrupt member")
	}
	for _, p := range []*process{bad, a} {
		expect.OK(t, c.MoveLeader(c.ctx, at(a), p.in(seen).ID, at(bad, other)))
	}
	if seen := c.want(at(a), "a b c"); bad.in(seen).Leader {
		t.Errorf("it leads in %+v", seen)
	}
}
