package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/state"
)

// spaceLimit is for a compaction or a defragmentation, which on a slow disk take minutes for each GiB.
const spaceLimit = 30 * time.Minute

func (t *task) compact(ctx context.Context) error {
	return within(ctx, spaceLimit, func(ctx context.Context) error { return t.etcd.Compact(ctx, t.etcdEndpoints()) })
}

func (t *task) defragment(ctx context.Context) error {
	member, err := t.spareMember(ctx)
	if err != nil {
		return err
	}
	// etcd writes a copy beside the database, and some releases crash when that fills the disk.
	free, err := t.host.EtcdDiskFree(ctx)
	if err != nil {
		return err
	}
	if size, _ := member.Size.Get(); free < size.InUse+size.InUse/10 {
		return fmt.Errorf("etcd needs room for a copy of its %s of data, and its disk has %s free; free some space there",
			facts.Bytes(size.InUse), facts.Bytes(free))
	}
	if err := t.stepDown(ctx, member); err != nil {
		return err
	}
	return within(ctx, spaceLimit, func(ctx context.Context) error { return t.etcd.Defragment(ctx, t.address()) })
}

// disarm checks afresh that every member has room, and proves that etcd takes writes again.
func (t *task) disarm(ctx context.Context) error {
	var seen facts.Etcd
	err := waitFor(ctx, settleLimit, pollInterval, func(ctx context.Context) error {
		seen = t.askEtcd(ctx, t.sites())
		return quorum.Present(seen)
	})
	if err != nil {
		return err
	}
	if err := quorum.CanDisarm(t.measureEtcd(ctx, seen)); err != nil {
		return err
	}
	voter, _ := seen.Voter()
	return within(ctx, apiLimit, func(ctx context.Context) error {
		if err := t.etcd.Disarm(ctx, voter); err != nil {
			return err
		}
		return t.etcd.CheckWrites(ctx, voter)
	})
}

// mustKeepWrites reports whether the changes give etcd new inputs while it takes writes, or found it. An etcd that
// refuses them already must be able to take its fix. A learner serves none.
func (t *task) mustKeepWrites(ctx context.Context, changes []machine.Change) bool {
	restarts := func(change machine.Change) bool {
		return change.Name == component.Etcd && change.Changed && change.Restart
	}
	switch add, adding := t.Op.(*op.Add); {
	case !slices.ContainsFunc(changes, restarts) || t.Work == state.WorkRestore:
		return false
	case adding:
		return add.Founders != nil
	}
	seen, member, _ := t.findMember(ctx)
	return seen.HasQuorum() && !member.Learner && quorum.Writable(t.measureEtcd(ctx, seen)) == nil
}

func (t *task) requireWrites(ctx context.Context) error {
	err := within(ctx, apiLimit, func(ctx context.Context) error { return t.etcd.CheckWrites(ctx, t.address()) })
	if err != nil {
		return fmt.Errorf("etcd takes no writes with these settings: %w", err)
	}
	return nil
}
