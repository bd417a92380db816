// Package etcdwork changes etcd's membership and frees its space, each after a fresh check of quorum.
package etcdwork

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
)

// unfit is a fresh health check's no to a change.
type unfit struct{ error }

// guarded makes a membership change whose check may say no for a moment.
func guarded(
	ctx context.Context, check func(facts.Etcd) error, change func(context.Context, func(facts.Etcd) error) error,
) error {
	var outcome error
	err := wait.Until(ctx, wait.SettleLimit, wait.PollInterval, func(context.Context) error {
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
func withQuorum(ctx context.Context, t *run.Task) (member facts.Member, listed bool, err error) {
	err = wait.Until(ctx, wait.SettleLimit, wait.PollInterval, func(ctx context.Context) error {
		var seen facts.Etcd
		seen, member, listed = t.FindMember(ctx)
		return quorum.Present(seen)
	})
	return member, listed, err
}

func removeMember(ctx context.Context, t *run.Task, member facts.Member) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		if err := stepDown(ctx, t, member); err != nil {
			return err
		}
		canRemove := func(seen facts.Etcd) error { return quorum.CanRemove(seen, member.ID) }
		return guarded(ctx, canRemove, func(ctx context.Context, check func(facts.Etcd) error) error {
			return t.Etcd.Remove(ctx, t.EtcdEndpoints(), member.ID, check)
		})
	})
}

// stepDown hands leadership to a member that stays, which spares an election.
func stepDown(ctx context.Context, t *run.Task, member facts.Member) error {
	if !member.Leader {
		return nil
	}
	var staying []netip.Addr
	for _, server := range t.Layout.Etcd {
		staying = append(staying, server.Address)
	}
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return t.Etcd.MoveLeader(ctx, t.EtcdEndpoints(), member.ID, staying)
	})
}

// LeaveEtcd takes the host's member out of the membership, before it stops.
func LeaveEtcd(ctx context.Context, t *run.Task) error {
	member, listed, err := withQuorum(ctx, t)
	if err != nil || !listed {
		return err
	}
	return removeMember(ctx, t, member)
}

// SpareMember checks afresh that etcd can do without the host for a while.
func SpareMember(ctx context.Context, t *run.Task) (member facts.Member, err error) {
	if !t.Effects().StopsMember {
		return member, nil
	}
	err = wait.Until(ctx, wait.SettleLimit, wait.PollInterval, func(ctx context.Context) error {
		var seen facts.Etcd
		seen, member, _ = t.FindMember(ctx)
		return quorum.CanRestart(seen, member.ID)
	})
	return member, err
}

// PrepareToStop readies etcd for a stop of the host's member.
func PrepareToStop(ctx context.Context, t *run.Task) error {
	member, err := SpareMember(ctx, t)
	if err != nil {
		return err
	}
	return stepDown(ctx, t, member)
}

// RestartMember applies a member's new settings, and tells the others if its address has changed.
func RestartMember(ctx context.Context, t *run.Task, o *op.Configure) error {
	if err := PrepareToStop(ctx, t); err != nil {
		return err
	}
	restart := func() error {
		return install.Converge(ctx, t, o.Components, func(change *machine.Change) {
			change.WithAPIServer = t.APIServer == op.APIServerStops && change.Name == component.Etcd
		})
	}
	if !o.Readdress {
		return restart()
	}
	// With quorum, the others must learn the new address before the member can reach them. A sole member must start
	// first.
	if seen, member, listed := t.FindMember(ctx); seen.HasQuorum() && listed {
		if err := readdress(ctx, t, member); err != nil {
			return err
		}
		return restart()
	}
	if err := restart(); err != nil {
		return err
	}
	member, listed, err := withQuorum(ctx, t)
	if err != nil || !listed {
		return err
	}
	return readdress(ctx, t, member)
}

func readdress(ctx context.Context, t *run.Task, member facts.Member) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return t.Etcd.UpdatePeer(ctx, t.EtcdEndpoints(), member.ID, t.Address())
	})
}

// DropRewoundData comes before a step that gives a member new data.
func DropRewoundData(ctx context.Context, t *run.Task) error {
	adds := t.Role == spec.RoleEtcd && step.Is[*op.Add](t.Step)
	if !adds && !step.Is[*op.Restore](t.Step) || !t.Remote.Facts().Rewound {
		return nil
	}
	if adds {
		if err := wait.Within(ctx, wait.StartLimit, t.Remote.SetEtcdAside); err != nil {
			return err
		}
	}
	t.Remote.SetRewound(false)
	return nil
}
