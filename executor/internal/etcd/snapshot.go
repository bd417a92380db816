package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Snapshot streams the data of a member that is in quorum, with etcd's checksum at its end.
func (c *Client) Snapshot(ctx context.Context, at []netip.Addr, to io.Writer) error {
	var source netip.Addr
	err := retry(ctx, "find an etcd member for the snapshot", func() error {
		seen := c.observe(ctx, at)
		carriers := seen.carriers(0)
		if len(carriers) == 0 {
			return notYet("etcd has no quorum: " + seen.trouble())
		}
		source = carriers[0]
		return nil
	})
	if err != nil {
		return err
	}
	conn, _, err := c.connect(source)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewMaintenanceClient(conn).Snapshot(ctx, &pb.SnapshotRequest{})
	for err == nil {
		var part *pb.SnapshotResponse
		if part, err = stream.Recv(); err == nil {
			_, err = to.Write(part.Blob)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("stream a snapshot from %s: %w", source, err)
}
