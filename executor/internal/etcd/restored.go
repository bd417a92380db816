package etcd

import (
	"bytes"
	"context"
	"net/netip"
	"path"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// keysPerPage keeps an answer well below gRPC's limit.
const keysPerPage = 2000

// onRestored makes calls that can be repeated, through a member that is in quorum.
func (c *Client) onRestored(
	ctx context.Context, what string, at []netip.Addr, call func(view, *grpc.ClientConn) error,
) error {
	return retry(ctx, what, func() error {
		seen := c.observe(ctx, at)
		carriers := seen.carriers(0)
		if len(carriers) == 0 {
			return retryable("etcd has no quorum: " + seen.trouble())
		}
		conn, _, err := c.connect(carriers[0])
		if err != nil {
			return err
		}
		if err := call(seen, conn); err != nil {
			return retryable(describe(err))
		}
		return nil
	})
}

// DisarmFormerMembers ends the CORRUPT alarms of members that no longer exist.
// Alarms are part of the data, so they outlive a restore, and would refuse every write.
func (c *Client) DisarmFormerMembers(ctx context.Context, at []netip.Addr) error {
	return c.onRestored(ctx, "disarm the alarms of former members", at, func(seen view, conn *grpc.ClientConn) error {
		maintenance := pb.NewMaintenanceClient(conn)
		raised, err := maintenance.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
		for _, alarm := range raised.GetAlarms() {
			if _, exists := seen.member(alarm.MemberID); !exists && alarm.Alarm == pb.AlarmType_CORRUPT && err == nil {
				disarm := &pb.AlarmRequest{
					Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm,
				}
				_, err = maintenance.Alarm(ctx, disarm)
			}
		}
		return err
	})
}

// DeleteUnless deletes the keys at any depth below a directory that have this last element,
// unless keep accepts their value.
func (c *Client) DeleteUnless(ctx context.Context, at []netip.Addr, dir, name string, keep func([]byte) bool) error {
	return c.onRestored(ctx, "delete outdated copies of "+name, at, func(_ view, conn *grpc.ClientConn) error {
		store := pb.NewKVClient(conn)
		keys, err := keysNamed(ctx, store, dir, name)
		if err != nil {
			return err
		}
		for _, key := range keys {
			found, err := store.Range(ctx, &pb.RangeRequest{Key: key})
			if err == nil && len(found.Kvs) > 0 && !keep(found.Kvs[0].Value) {
				_, err = store.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: key})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func keysNamed(ctx context.Context, store pb.KVClient, dir, name string) (keys [][]byte, err error) {
	// "0" is the character after "/".
	request := &pb.RangeRequest{Key: []byte(dir + "/"), RangeEnd: []byte(dir + "0"), KeysOnly: true, Limit: keysPerPage}
	for {
		page, err := store.Range(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Kvs {
			if path.Base(string(item.Key)) == name {
				keys = append(keys, item.Key)
			}
			request.Key = append(bytes.Clone(item.Key), 0)
		}
		if !page.More {
			return keys, nil
		}
	}
}
