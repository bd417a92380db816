package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// probeTimeout is how long a member that hangs can hold up an observation.
const probeTimeout = 2 * time.Second

// answer is what one endpoint said.
type answer struct {
	endpoint netip.Addr
	// status is nil when it did not answer.
	status *pb.StatusResponse
	// members is its own view, which is current only if inQuorum.
	members []*pb.Member
	// inQuorum is set when a linearizable read succeeded through it.
	inQuorum bool
	// problem is empty when it is healthy.
	problem string
}

func (a answer) id() uint64      { return a.status.GetHeader().GetMemberId() }
func (a answer) cluster() uint64 { return a.status.GetHeader().GetClusterId() }

func (c *Client) probe(parent context.Context, endpoint netip.Addr) answer {
	ctx, cancel := context.WithTimeout(parent, probeTimeout)
	defer cancel()
	found := answer{endpoint: endpoint}
	conn, status, err := c.status(ctx, endpoint)
	if err != nil {
		found.problem = problem(ctx, err, "no answer")
		return found
	}
	found.status = status
	if status.IsLearner {
		return found
	}
	// The list is read twice: a read without quorum may use up the time, and
	// one with quorum makes the member apply every change before it.
	cluster := pb.NewClusterClient(conn)
	list, err := cluster.MemberList(ctx, &pb.MemberListRequest{})
	if err == nil {
		found.members = list.Members
		err = read(ctx, conn)
	}
	if err == nil {
		list, err = cluster.MemberList(ctx, &pb.MemberListRequest{})
	}
	if err != nil {
		found.problem = problem(ctx, err, "it runs, but completed no read")
		return found
	}
	found.members, found.inQuorum = list.Members, true
	return found
}

func problem(ctx context.Context, err error, silence string) string {
	if expired(ctx) {
		return fmt.Sprintf("%s within %s", silence, probeTimeout)
	}
	return describe(err)
}

// expired also sees a deadline that gRPC has noticed before the context's own timer.
func expired(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || (set && !time.Now().Before(deadline))
}

// status needs nothing of the member's peers, so its failure condemns the connection.
func (c *Client) status(ctx context.Context, endpoint netip.Addr) (*grpc.ClientConn, *pb.StatusResponse, error) {
	for first := true; ; first = false {
		conn, reused, err := c.connect(endpoint)
		if err != nil {
			return nil, nil, err
		}
		status, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		if err == nil {
			return conn, status, nil
		}
		if !errors.Is(ctx.Err(), context.Canceled) {
			c.drop(endpoint, conn)
		}
		// An old connection may have died with a process that has since been replaced.
		if !first || !reused || expired(ctx) {
			return nil, nil, err
		}
	}
}

// read makes a linearizable read, which a member that knows no leader refuses at once.
func read(ctx context.Context, conn *grpc.ClientConn) error {
	ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	for {
		_, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("health"), CountOnly: true})
		if !errors.Is(rpctypes.Error(err), rpctypes.ErrLeaderChanged) {
			return err
		}
	}
}

// WaitHealthy waits until a linearizable read succeeds through the endpoint
// or, for a learner, until it answers.
func (c *Client) WaitHealthy(ctx context.Context, endpoint netip.Addr) error {
	return retry(ctx, fmt.Sprintf("wait for etcd at %s", endpoint), func() error {
		if found := c.probe(ctx, endpoint); found.problem != "" {
			return notYet(found.problem)
		}
		return nil
	})
}
