//go:build lab

package etcd

import (
	"bytes"
	"fmt"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/internal/expect"
)

func TestRestoredDataLosesOnlyWhatIsOutdated(t *testing.T) {
	c := newCluster(t, etcdtest.Etcd, "a")
	members := at(c.first...)
	conn, _, err := c.connect(members[0])
	expect.OK(t, err)
	store, maintenance := pb.NewKVClient(conn), pb.NewMaintenanceClient(conn)
	values := map[string]string{
		"/r/maps/a/ca": "old", "/r/maps/b/ca": "new", "/r/maps/b/other-ca": "old", "/r/maps-too/a/ca": "old",
		"/r/maps/z/ca": "old",
	}
	for i := range keysPerPage {
		values[fmt.Sprint("/r/maps/m/filler-", i)] = "old"
	}
	for key, value := range values {
		expect.Must(store.Put(c.ctx, &pb.PutRequest{Key: []byte(key), Value: []byte(value)}))
	}
	alarm := func(action pb.AlarmRequest_AlarmAction, id uint64) []*pb.AlarmMember {
		return expect.Must(maintenance.Alarm(c.ctx, &pb.AlarmRequest{
			Action: action, MemberID: id, Alarm: pb.AlarmType_CORRUPT,
		})).Alarms
	}
	const former = 12345
	alarm(pb.AlarmRequest_ACTIVATE, former)

	expect.OK(t, c.DisarmFormerMembers(c.ctx, members))
	expect.OK(t, c.DeleteUnless(c.ctx, members, "/r/maps", "ca", func(value []byte) bool {
		return bytes.Equal(value, []byte("new"))
	}))
	var gone []string
	for _, key := range []string{
		"/r/maps-too/a/ca", "/r/maps/a/ca", "/r/maps/b/ca", "/r/maps/b/other-ca", "/r/maps/z/ca",
	} {
		if expect.Must(store.Range(c.ctx, &pb.RangeRequest{Key: []byte(key)})).Count == 0 {
			gone = append(gone, key)
		}
	}
	expect.Same(t, []string{"/r/maps/a/ca", "/r/maps/z/ca"}, gone)

	alarm(pb.AlarmRequest_ACTIVATE, c.first[0].in(c.Observe(c.ctx, members)).ID)
	expect.OK(t, c.DisarmFormerMembers(c.ctx, members))
	expect.Same(t, 1, len(alarm(pb.AlarmRequest_GET, 0)))
}
