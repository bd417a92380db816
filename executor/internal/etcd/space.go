package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

const (
	// probeKey is never stored.
	probeKey = "keelson-health"
	// probeBytes is the size of an ordinary Kubernetes object.
	probeBytes = 16 << 10
)

// direct sends requests to one member, with no deadline but the caller's.
func (c *Client) direct(endpoint netip.Addr, what string, send func(*grpc.ClientConn) error) error {
	conn, _, err := c.connect(endpoint)
	if err == nil {
		err = send(conn)
	}
	if err != nil {
		return fmt.Errorf("%s at %s: %s", what, endpoint, describe(err))
	}
	return nil
}

// newest is the current revision.
func newest(ctx context.Context, kv pb.KVClient) (int64, error) {
	read, err := kv.Range(ctx, &pb.RangeRequest{Key: []byte(probeKey), CountOnly: true})
	return read.GetHeader().GetRevision(), err
}

// Compacted reports whether etcd keeps no revision but its newest.
func (c *Client) Compacted(ctx context.Context, endpoint netip.Addr) (compacted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err = c.direct(endpoint, "read etcd's history", func(conn *grpc.ClientConn) error {
		kv := pb.NewKVClient(conn)
		revision, err := newest(ctx, kv)
		if err != nil {
			return err
		}
		_, err = kv.Range(ctx, &pb.RangeRequest{Key: []byte(probeKey), CountOnly: true, Revision: revision - 1})
		compacted = revision == 1 || errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted)
		return ignoreCompacted(err)
	})
	return compacted, err
}

func ignoreCompacted(err error) error {
	if errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// Compact drops every revision but the newest, and waits until each healthy voter has freed their pages.
// The API server does so every five minutes, but cannot under NOSPACE, since it writes a key first.
func (c *Client) Compact(ctx context.Context, at []netip.Addr) error {
	seen := c.observe(ctx, at)
	carriers := seen.carriers(0)
	if len(carriers) == 0 {
		return errors.New("no quorum was seen: " + seen.trouble())
	}
	var revision int64
	// A member waits only for its own compaction, also when it is asked for one that has begun.
	for _, endpoint := range carriers {
		err := c.direct(endpoint, "compact etcd", func(conn *grpc.ClientConn) (err error) {
			kv := pb.NewKVClient(conn)
			if revision == 0 {
				if revision, err = newest(ctx, kv); err != nil {
					return err
				}
			}
			_, err = kv.Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
			return ignoreCompacted(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Defragment has a member rewrite its database without the free pages, and waits until it has caught up.
// It serves nothing meanwhile.
func (c *Client) Defragment(ctx context.Context, endpoint netip.Addr) error {
	err := c.direct(endpoint, "defragment etcd", func(conn *grpc.ClientConn) error {
		_, err := pb.NewMaintenanceClient(conn).Defragment(ctx, &pb.DefragmentRequest{})
		return err
	})
	if err != nil {
		return err
	}
	return c.WaitHealthy(ctx, endpoint)
}

// Disarm lifts every alarm NOSPACE. After a restore, they name members that no longer exist.
func (c *Client) Disarm(ctx context.Context, endpoint netip.Addr) error {
	return retry(ctx, "disarm NOSPACE", func() error {
		return c.call(ctx, endpoint, func(ctx context.Context, conn *grpc.ClientConn) error {
			maintenance := pb.NewMaintenanceClient(conn)
			raised, err := maintenance.Alarm(ctx, &pb.AlarmRequest{
				Action: pb.AlarmRequest_GET, Alarm: pb.AlarmType_NOSPACE,
			})
			for _, alarm := range raised.GetAlarms() {
				if err == nil && alarm.Alarm == pb.AlarmType_NOSPACE {
					lift := &pb.AlarmRequest{
						Action: pb.AlarmRequest_DEACTIVATE, Alarm: alarm.Alarm, MemberID: alarm.MemberID,
					}
					_, err = maintenance.Alarm(ctx, lift)
				}
			}
			return err
		})
	})
}

// CheckWrites sends a write through a voter, under a condition that never holds. etcd checks it
// against its limits, its quota and its alarms, and passes it through the log, but stores nothing.
func (c *Client) CheckWrites(ctx context.Context, endpoint netip.Addr) error {
	key := []byte(probeKey)
	write := &pb.TxnRequest{
		Compare: []*pb.Compare{
			{Key: key, Target: pb.Compare_VERSION, Result: pb.Compare_LESS, TargetUnion: &pb.Compare_Version{}},
		},
		Success: []*pb.RequestOp{
			{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: make([]byte, probeBytes)}}},
		},
	}
	return retry(ctx, "write to etcd", func() error {
		var refusal error
		err := c.call(ctx, endpoint, func(ctx context.Context, conn *grpc.ClientConn) error {
			_, err := pb.NewKVClient(conn).Txn(ctx, write)
			known := rpctypes.Error(err)
			if errors.Is(known, rpctypes.ErrNoSpace) || errors.Is(known, rpctypes.ErrCorrupt) {
				refusal = known
			}
			return err
		})
		return cmp.Or(refusal, err)
	})
}
