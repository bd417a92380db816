package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"keelson.dev/keelson/internal/facts"
)

// callTimeout is a little above etcd's own limit for a request, which is 7 s by default.
const callTimeout = 8 * time.Second

var errNoMember = errors.New("etcd has no such member")

// change is one step from a membership to the next.
type change struct {
	what string
	// done judges an observation with quorum. An error other than notYet ends the change.
	done  func(view) (bool, error)
	check func(facts.Etcd) error
	// avoid is a member that must not carry the request.
	avoid uint64
	send  func(context.Context, pb.ClusterClient) error
}

// AddLearner adds a learner with this address, unless a member has it already,
// and returns the membership that holds it.
func (c *Client) AddLearner(ctx context.Context, at []netip.Addr, peer netip.Addr, check func(facts.Etcd) error) (facts.Etcd, error) {
	return c.carryOut(ctx, at, change{
		what:  fmt.Sprintf("add %s to etcd as a learner", peer),
		check: check,
		done: func(seen view) (bool, error) {
			return slices.ContainsFunc(seen.Members, func(m facts.Member) bool { return m.PeerURL == PeerURL(peer) }), nil
		},
		send: func(ctx context.Context, cluster pb.ClusterClient) error {
			_, err := cluster.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{PeerURL(peer)}, IsLearner: true})
			return err
		},
	})
}

// Promote makes a learner a voter, once it answers and has caught up.
func (c *Client) Promote(ctx context.Context, at []netip.Addr, id uint64, check func(facts.Etcd) error) error {
	_, err := c.carryOut(ctx, at, change{
		what:  fmt.Sprintf("promote etcd learner %x", id),
		check: check,
		done: func(seen view) (bool, error) {
			member, ok := seen.member(id)
			if !ok {
				return false, errNoMember
			}
			// etcd itself would promote one that caught up and then died, and count its vote.
			switch {
			case !member.Learner || member.Healthy:
				return !member.Learner, nil
			case member.Name == "":
				return false, notYet("it has never started: " + member.Problem)
			}
			return false, notYet("it has stopped answering: " + member.Problem)
		},
		send: func(ctx context.Context, cluster pb.ClusterClient) error {
			_, err := cluster.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id})
			return err
		},
	})
	return err
}

// Remove takes a member out of the membership, through another member.
func (c *Client) Remove(ctx context.Context, at []netip.Addr, id uint64, check func(facts.Etcd) error) error {
	_, err := c.carryOut(ctx, at, change{
		what:  fmt.Sprintf("remove etcd member %x", id),
		check: check,
		avoid: id,
		done: func(seen view) (bool, error) {
			if seen.soleVoter(id) {
				return false, errors.New("it is the only voter; add another member first")
			}
			_, present := seen.member(id)
			return !present, nil
		},
		send: func(ctx context.Context, cluster pb.ClusterClient) error {
			_, err := cluster.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id})
			return err
		},
	})
	return err
}

// UpdatePeer gives a member a new address.
func (c *Client) UpdatePeer(ctx context.Context, at []netip.Addr, id uint64, peer netip.Addr) error {
	_, err := c.carryOut(ctx, at, change{
		what: fmt.Sprintf("move etcd member %x to %s", id, peer),
		done: func(seen view) (bool, error) {
			member, ok := seen.member(id)
			if !ok {
				return false, errNoMember
			}
			for _, other := range seen.Members {
				if other.ID != id && other.PeerURL == PeerURL(peer) {
					return false, fmt.Errorf("member %x has that address; remove or move it first", other.ID)
				}
			}
			// Some releases lose the learner flag in an update, which would add a vote unchecked.
			if member.Learner && member.PeerURL != PeerURL(peer) {
				return false, errors.New("it is a learner; remove it and add it again")
			}
			return member.PeerURL == PeerURL(peer), nil
		},
		send: func(ctx context.Context, cluster pb.ClusterClient) error {
			_, err := cluster.MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: id, PeerURLs: []string{PeerURL(peer)}})
			return err
		},
	})
	return err
}

// carryOut observes, checks and sends until an observation with quorum shows
// the change. Reading through each voter also makes each of them apply it,
// which a new member depends on: it compares its peer list with any one of theirs.
func (c *Client) carryOut(ctx context.Context, at []netip.Addr, change change) (facts.Etcd, error) {
	var seen view
	accepted := false
	attempt := func() error {
		if seen = c.observe(ctx, at); expired(ctx) {
			return notYet("the members did not answer in time")
		}
		// The member that leaves may be the only one that the caller named.
		for _, endpoint := range seen.endpoints {
			if !slices.Contains(at, endpoint) {
				at = append(slices.Clip(at), endpoint)
			}
		}
		if seen.Quorum {
			if done, err := change.done(seen); done || err != nil {
				return err
			}
		}
		if accepted {
			return notYet("etcd accepted the change, but no quorum shows it: " + seen.trouble())
		}
		if change.check != nil {
			if err := change.check(seen.Etcd); err != nil {
				return err
			}
		}
		carrier, ok := seen.carrier(change.avoid)
		if !ok {
			return notYet("etcd has no quorum: " + seen.trouble())
		}
		err := c.call(ctx, carrier, func(ctx context.Context, conn *grpc.ClientConn) error {
			return change.send(ctx, pb.NewClusterClient(conn))
		})
		if accepted = err == nil; accepted {
			return notYet("etcd accepted the change, but has not shown it")
		}
		return err
	}
	if err := retry(ctx, change.what, attempt); err != nil {
		return facts.Etcd{}, err
	}
	return seen.Etcd, nil
}

// MoveLeader hands leadership from a member to a healthy voter, the first of
// prefer that is one. It does nothing unless from leads and there is another voter.
func (c *Client) MoveLeader(ctx context.Context, at []netip.Addr, from uint64, prefer []netip.Addr) error {
	asked := false
	return retry(ctx, fmt.Sprintf("move etcd's leadership away from member %x", from), func() error {
		seen := c.observe(ctx, at)
		if expired(ctx) {
			return notYet("the members did not answer in time")
		}
		if asked && !slices.ContainsFunc(seen.Members, func(m facts.Member) bool { return m.Leader }) {
			return notYet("etcd has no leader: " + seen.trouble())
		}
		if member, _ := seen.member(from); !member.Leader || seen.soleVoter(from) {
			return nil
		}
		leader, reached := seen.endpoints[from]
		heir, found := seen.heir(from, prefer)
		if !reached || !found {
			return notYet("that needs both the leader and another healthy voter: " + seen.trouble())
		}
		asked = true
		err := c.call(ctx, leader, func(ctx context.Context, conn *grpc.ClientConn) error {
			_, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: heir})
			return err
		})
		if err != nil {
			return err
		}
		return notYet("it still leads")
	})
}

// call sends one request, and returns notYet for a failure that may pass.
func (c *Client) call(ctx context.Context, endpoint netip.Addr, send func(context.Context, *grpc.ClientConn) error) error {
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
		return notYet("it is still catching up with the leader")
	}
	switch status.Code(err) {
	case codes.InvalidArgument, codes.PermissionDenied, codes.Unauthenticated, codes.Unimplemented:
		return errors.New(text)
	}
	// "Already exists" and "not found" pass too: the next observation settles them.
	return notYet(text)
}

func (v view) member(id uint64) (facts.Member, bool) {
	i := slices.IndexFunc(v.Members, func(m facts.Member) bool { return m.ID == id })
	if i < 0 {
		return facts.Member{}, false
	}
	return v.Members[i], true
}

func (v view) soleVoter(id uint64) bool {
	return !slices.ContainsFunc(v.Members, func(m facts.Member) bool { return !m.Learner && m.ID != id })
}

func (v view) healthyVoters(except uint64) []facts.Member {
	return slices.DeleteFunc(slices.Clone(v.Members), func(m facts.Member) bool { return m.Learner || !m.Healthy || m.ID == except })
}

// carrier picks the endpoint for a request: the leader's where it can, to which the others would forward it.
func (v view) carrier(avoid uint64) (netip.Addr, bool) {
	voters := v.healthyVoters(avoid)
	if len(voters) == 0 {
		return netip.Addr{}, false
	}
	i := max(0, slices.IndexFunc(voters, func(m facts.Member) bool { return m.Leader }))
	return v.endpoints[voters[i].ID], true
}

func (v view) heir(from uint64, prefer []netip.Addr) (uint64, bool) {
	voters := v.healthyVoters(from)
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

// trouble lists what is wrong with the members.
func (v view) trouble() string {
	if v.Problem != "" {
		return v.Problem
	}
	var parts []string
	for _, member := range v.Members {
		if !member.Healthy {
			parts = append(parts, member.PeerURL+": "+member.Problem)
		}
	}
	if len(parts) == 0 {
		return "every member answers"
	}
	return strings.Join(parts, "; ")
}
