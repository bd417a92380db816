package executor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/state"
)

func (t *task) sites() (sites []etcdSite) {
	t.Journal.View(func(current *state.State) { sites = t.etcdSites(current) })
	return sites
}

func (t *task) etcdEndpoints() []netip.Addr { return addressesOf(t.sites()) }

func (t *task) findMember(ctx context.Context) (facts.Etcd, facts.Member, bool) {
	seen := t.askEtcd(ctx, t.sites())
	member, listed := seen.Member(t.Host, t.address())
	return seen, member, listed
}

// unfit is a fresh health check's no to a change.
type unfit struct{ error }

// guarded makes a membership change whose check may say no for a moment.
func guarded(ctx context.Context, check func(facts.Etcd) error, change func(context.Context, func(facts.Etcd) error) error) error {
	var outcome error
	err := waitFor(ctx, settleLimit, pollInterval, func(context.Context) error {
		outcome = change(ctx, func(seen facts.Etcd) error {
			if err := check(seen); err != nil {
				return unfit{err}
			}
			return nil
		})
		if errors.As(outcome, &unfit{}) {
			return outcome
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w; Keelson goes on when etcd is healthy again", outcome)
	}
	return outcome
}

// withQuorum finds the host's member in a list that a quorum vouches for.
func (t *task) withQuorum(ctx context.Context) (member facts.Member, listed bool, err error) {
	err = waitFor(ctx, settleLimit, pollInterval, func(ctx context.Context) error {
		var seen facts.Etcd
		seen, member, listed = t.findMember(ctx)
		return quorum.Present(seen)
	})
	return member, listed, err
}

func (t *task) expel(ctx context.Context, member facts.Member) error {
	return within(ctx, apiLimit, func(ctx context.Context) error {
		if err := t.stepDown(ctx, member); err != nil {
			return err
		}
		canRemove := func(seen facts.Etcd) error { return quorum.CanRemove(seen, member.ID) }
		return guarded(ctx, canRemove, func(ctx context.Context, check func(facts.Etcd) error) error {
			return t.etcd.Remove(ctx, t.etcdEndpoints(), member.ID, check)
		})
	})
}

// stepDown hands leadership to a member that stays, which spares an election.
func (t *task) stepDown(ctx context.Context, member facts.Member) error {
	if !member.Leader {
		return nil
	}
	var staying []netip.Addr
	for _, server := range t.Layout.Etcd {
		staying = append(staying, server.Address)
	}
	return within(ctx, apiLimit, func(ctx context.Context) error { return t.etcd.MoveLeader(ctx, t.etcdEndpoints(), member.ID, staying) })
}

// leaveEtcd takes the host's member out of the membership, before it stops.
func (t *task) leaveEtcd(ctx context.Context) error {
	member, listed, err := t.withQuorum(ctx)
	if err != nil || !listed {
		return err
	}
	return t.expel(ctx, member)
}

// spareMember checks afresh that etcd can do without the host for a while.
func (t *task) spareMember(ctx context.Context) (member facts.Member, err error) {
	if !t.Effects().StopsMember {
		return member, nil
	}
	err = waitFor(ctx, settleLimit, pollInterval, func(ctx context.Context) error {
		var seen facts.Etcd
		seen, member, _ = t.findMember(ctx)
		return quorum.CanRestart(seen, member.ID)
	})
	return member, err
}

// standDown readies etcd for a stop of the host's member.
func (t *task) standDown(ctx context.Context) error {
	member, err := t.spareMember(ctx)
	if err != nil {
		return err
	}
	return t.stepDown(ctx, member)
}

func (t *task) restartMember(ctx context.Context, o *op.Configure) error {
	if err := t.standDown(ctx); err != nil {
		return err
	}
	if !o.Readdress {
		return t.converge(ctx, o.Components, nil)
	}
	// With quorum, the others must learn the new address before the member can reach them. A sole member must start first.
	if seen, member, listed := t.findMember(ctx); seen.HasQuorum() && listed {
		if err := t.readdress(ctx, member); err != nil {
			return err
		}
		return t.converge(ctx, o.Components, nil)
	}
	if err := t.converge(ctx, o.Components, nil); err != nil {
		return err
	}
	member, listed, err := t.withQuorum(ctx)
	if err != nil || !listed {
		return err
	}
	return t.readdress(ctx, member)
}

func (t *task) readdress(ctx context.Context, member facts.Member) error {
	return within(ctx, apiLimit, func(ctx context.Context) error {
		return t.etcd.UpdatePeer(ctx, t.etcdEndpoints(), member.ID, t.address())
	})
}
