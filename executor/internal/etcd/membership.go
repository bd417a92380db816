package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"keelson.dev/keelson/internal/facts"
)

var errNoMember = errors.New("etcd has no such member")

// AddLearner adds a learner with this address, unless a member has it already,
// and returns the membership that holds it.
func (c *Client) AddLearner(
	ctx context.Context, at []netip.Addr, peer netip.Addr, check func(facts.Etcd) error,
) (facts.Etcd, error) {
	return c.carryOut(ctx, at, change{
		what:  fmt.Sprintf("add %s to etcd as a learner", peer),
		check: check,
		done: func(seen view) (bool, error) {
			return slices.ContainsFunc(seen.Members, func(m facts.Member) bool {
				return m.PeerURL == facts.PeerURL(peer)
			}), nil
		},
		send: func(ctx context.Context, cluster pb.ClusterClient) error {
			_, err := cluster.MemberAdd(ctx, &pb.MemberAddRequest{
				PeerURLs: []string{facts.PeerURL(peer)}, IsLearner: true,
			})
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
			switch {
			case member.Problem == unawareOfPromotion:
				// Until it knows, it refuses reads, and the next step would take it for down.
				return false, retryable(member.Problem)
			case !member.Learner || member.Healthy:
				return !member.Learner, nil
			case member.Name == "":
				return false, retryable("it has never started: " + member.Problem)
			}
			// etcd itself would promote one that caught up and then died, and count its vote.
			return false, retryable("it has stopped answering: " + member.Problem)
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
				if other.ID != id && other.PeerURL == facts.PeerURL(peer) {
					return false, fmt.Errorf("member %x has that address; remove or move it first", other.ID)
				}
			}
			// Some releases lose the learner flag in an update, which would add a vote unchecked.
			if member.Learner && member.PeerURL != facts.PeerURL(peer) {
				return false, errors.New("it is a learner; remove it and add it again")
			}
			return member.PeerURL == facts.PeerURL(peer), nil
		},
		send: func(ctx context.Context, cluster pb.ClusterClient) error {
			_, err := cluster.MemberUpdate(ctx, &pb.MemberUpdateRequest{
				ID: id, PeerURLs: []string{facts.PeerURL(peer)},
			})
			return err
		},
	})
	return err
}
