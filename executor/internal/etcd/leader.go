package etcd

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
)

// MoveLeader hands leadership from a member to a healthy voter, the first of
// prefer that is one. It does nothing unless from leads and there is another voter.
func (c *Client) MoveLeader(ctx context.Context, at []netip.Addr, from uint64, prefer []netip.Addr) error {
	asked := false
	return retry(ctx, fmt.Sprintf("move etcd's leadership away from member %x", from), func() error {
		seen := c.observe(ctx, at)
		if wait.Expired(ctx) {
			return retryable("the members did not answer in time")
		}
		if asked && !slices.ContainsFunc(seen.Members, func(m facts.Member) bool { return m.Leader }) {
			return retryable("etcd has no leader: " + seen.trouble())
		}
		if member, _ := seen.member(from); !member.Leader || seen.soleVoter(from) {
			return nil
		}
		leader, reached := seen.endpoints[from]
		successor, found := seen.successor(from, prefer)
		if !reached || !found {
			return retryable("that needs both the leader and another healthy voter: " + seen.trouble())
		}
		again := asked
		asked = true
		err := c.call(ctx, leader, func(ctx context.Context, conn *grpc.ClientConn) error {
			_, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: successor})
			return err
		})
		switch {
		case err != nil:
			return err
		case again:
			return retryable("it still leads")
		}
		return errSent
	})
}

func (v view) successor(from uint64, prefer []netip.Addr) (uint64, bool) {
	voters := v.soundest(from)
	if len(voters) == 0 {
		return 0, false
	}
	for _, address := range prefer {
		if i := slices.IndexFunc(voters, func(m facts.Member) bool { return v.endpoints[m.ID] == address }); i >= 0 {
			return voters[i].ID, true
		}
	}
	return voters[0].ID, true
}
