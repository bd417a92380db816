package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
)

// callTimeout is a little above etcd's own limit for a request, which is 7 s by default.
const callTimeout = 8 * time.Second

// change is one step from a membership to the next.
type change struct {
	what string
	// done judges an observation with quorum. An error other than a retryable ends the change.
	done  func(view) (bool, error)
	check func(facts.Etcd) error
	// avoid is a member that must not carry the request.
	avoid uint64
	send  func(context.Context, pb.ClusterClient) error
}

// carryOut observes, checks and sends until an observation with quorum shows
// the change. Reading through each voter also makes each of them apply it,
// which a new member depends on: it compares its peer list with any one of theirs.
func (c *Client) carryOut(ctx context.Context, at []netip.Addr, change change) (facts.Etcd, error) {
	var seen view
	accepted, refusals := false, 0
	attempt := func() error {
		seen = c.observe(ctx, at)
		if wait.Expired(ctx) {
			return retryable("the members did not answer in time")
		}
		// The member that leaves may be the only one that the caller named.
		for _, endpoint := range seen.endpoints {
			if !slices.Contains(at, endpoint) {
				at = append(slices.Clip(at), endpoint)
			}
		}
		if seen.HasQuorum() {
			if done, err := change.done(seen); done || err != nil {
				return err
			}
		}
		if accepted {
			return retryable("etcd accepted the change, but no quorum shows it: " + seen.trouble())
		}
		if change.check != nil {
			if err := change.check(seen.Etcd); err != nil {
				return err
			}
		}
		carriers := seen.carriers(change.avoid)
		if len(carriers) == 0 {
			return retryable("no quorum was seen: " + seen.trouble())
		}
		err := c.call(ctx, carriers[refusals%len(carriers)], func(ctx context.Context, conn *grpc.ClientConn) error {
			return change.send(ctx, pb.NewClusterClient(conn))
		})
		accepted = err == nil
		if accepted {
			return errSent
		}
		// Each member judges by the age of its own links, so one that has just
		// joined or restarted refuses for five seconds what the others allow.
		refusals++
		return err
	}
	if err := retry(ctx, change.what, attempt); err != nil {
		return facts.Etcd{}, err
	}
	return seen.Etcd, nil
}

// call sends one request, and returns a retryable for a failure that may pass.
func (c *Client) call(
	ctx context.Context, endpoint netip.Addr, send func(context.Context, *grpc.ClientConn) error,
) error {
	conn, _, err := c.connect(endpoint)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err = send(ctx, conn); err == nil {
		return nil
	}
	text := fmt.Sprintf("%s says: %s", endpoint, describe(err))
	if errors.Is(rpctypes.Error(err), rpctypes.ErrTooManyLearners) {
		return errors.New(text + "; promote or remove the other learner first")
	}
	if errors.Is(rpctypes.Error(err), rpctypes.ErrMemberLearnerNotReady) {
		return retryable("it is still catching up with the leader")
	}
	switch status.Code(err) {
	case codes.InvalidArgument, codes.PermissionDenied, codes.Unauthenticated, codes.Unimplemented:
		return errors.New(text)
	}
	// "Already exists" and "not found" pass too: the next observation settles them.
	return retryable(text)
}
