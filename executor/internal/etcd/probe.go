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

	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/spec"
)

const (
	// probeTimeout is how long a member that hangs can hold up an observation.
	probeTimeout = 2 * time.Second
	// listTimeout is for a member that has just answered, and needs no peer to answer again.
	listTimeout = 500 * time.Millisecond

	noAnswer = "no answer within 2s"
	noRead   = "it runs, but completed no read within 2s"
)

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
	// pending is set while its probe runs.
	pending bool
}

func (a answer) id() uint64      { return a.status.GetHeader().GetMemberId() }
func (a answer) cluster() uint64 { return a.status.GetHeader().GetClusterId() }

func (c *Client) probe(parent context.Context, endpoint netip.Addr) answer {
	ctx, cancel := context.WithTimeout(parent, probeTimeout)
	defer cancel()
	found := answer{endpoint: endpoint}
	conn, status, err := c.status(ctx, endpoint)
	if err != nil {
		found.problem = problem(ctx, err, noAnswer)
		return found
	}
	c.noteSilence(endpoint, time.Time{})
	found.status = status
	if status.IsLearner {
		return found
	}
	if found.members, err = agreedMembers(ctx, conn, version(status.Version)); err == nil {
		found.inQuorum = true
		return found
	}
	found.problem = problem(ctx, err, noRead)
	ctx, cancel = context.WithTimeout(parent, listTimeout)
	defer cancel()
	if list, err := pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{}); err == nil {
		found.members = list.Members
	}
	return found
}

func problem(ctx context.Context, err error, silence string) string {
	if wait.Expired(ctx) {
		return silence
	}
	return describe(err)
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
		// A second connection has had only what was left of the time, which is too little to condemn it.
		if errors.Is(ctx.Err(), context.Canceled) || !first && wait.Expired(ctx) {
			return nil, nil, err
		}
		// An old connection may have died with a process that has since been
		// replaced, and an earlier probe that timed out may have closed a new one.
		cutOff := !c.drop(endpoint, conn)
		if again := cutOff || first && reused; !again || wait.Expired(ctx) {
			return nil, nil, err
		}
	}
}

// agreedMembers reads the list linearizably, which makes the member apply every
// change before it. One that knows no leader refuses at once.
func agreedMembers(ctx context.Context, conn *grpc.ClientConn, release spec.Version) ([]*pb.Member, error) {
	ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	for {
		var list *pb.MemberListResponse
		var err error
		// Releases before 3.5 ignore Linearizable in a request for the list.
		if release.Compare(spec.Version{Major: 3, Minor: 5}) < 0 {
			_, err = pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("health"), CountOnly: true})
		}
		if err == nil {
			list, err = pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
		}
		if !errors.Is(rpctypes.Error(err), rpctypes.ErrLeaderChanged) {
			return list.GetMembers(), err
		}
	}
}

// WaitHealthy waits until a linearizable read succeeds through the endpoint
// or, for a learner, until it answers.
func (c *Client) WaitHealthy(ctx context.Context, endpoint netip.Addr) error {
	return retry(ctx, fmt.Sprintf("wait for etcd at %s", endpoint), func() error {
		if found := c.probe(ctx, endpoint); found.problem != "" {
			return retryable(found.problem)
		}
		return nil
	})
}
