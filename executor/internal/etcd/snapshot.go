package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Source is a member that is in quorum.
type Source struct {
	endpoint netip.Addr
	// Corrupt is set when an alarm blames it, or blames nobody in particular.
	Corrupt bool
}

// SnapshotSource picks the member for a snapshot, and a corrupt one only where there is no other.
func (c *Client) SnapshotSource(ctx context.Context, at []netip.Addr) (source Source, err error) {
	err = retry(ctx, "find an etcd member for the snapshot", func() error {
		seen := c.observe(ctx, at)
		carriers := seen.carriers(0)
		if len(carriers) == 0 {
			return retryable("etcd has no quorum: " + seen.trouble())
		}
		_, status, err := c.status(ctx, carriers[0])
		if err != nil {
			return retryable(describe(err))
		}
		source = Source{carriers[0], seen.corrupt[status.GetHeader().GetMemberId()] || blamesNobody(status)}
		return nil
	})
	return source, err
}

// blamesNobody sees the alarm that etcd raises when members differ and no majority agrees.
func blamesNobody(status *pb.StatusResponse) bool {
	return slices.ContainsFunc(status.GetErrors(), func(text string) bool {
		return strings.Contains(text, pb.AlarmType_CORRUPT.String()) && !strings.Contains(text, "memberID:")
	})
}

// StreamSnapshot streams a member's data, with etcd's checksum at its end.
func (c *Client) StreamSnapshot(ctx context.Context, source Source, to io.Writer) error {
	conn, _, err := c.connect(source.endpoint)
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
	return fmt.Errorf("stream a snapshot from %s: %w", source.endpoint, err)
}
