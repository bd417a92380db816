package etcdwork

import (
	"context"
	"fmt"
	"time"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
)

// spaceLimit is for a compaction or a defragmentation, which on a slow disk take minutes for each GiB.
const spaceLimit = 30 * time.Minute

// Compact drops etcd's old revisions, so that a defragmentation can free their space.
func Compact(ctx context.Context, t *run.Task) error {
	return wait.Within(ctx, spaceLimit, func(ctx context.Context) error {
		return t.Etcd.Compact(ctx, t.EtcdEndpoints())
	})
}

// Defragment shrinks one member's database file.
func Defragment(ctx context.Context, t *run.Task) error {
	member, err := SpareMember(ctx, t)
	if err != nil {
		return err
	}
	// etcd writes a copy beside the database, and some releases crash when that fills the disk.
	free, err := t.Remote.EtcdDiskFree(ctx)
	if err != nil {
		return err
	}
	if size, _ := member.Size.Get(); free < size.InUse+size.InUse/10 {
		return fmt.Errorf(
			"etcd needs room for a copy of its %s of data, and its disk has %s free; free some space there",
			facts.Bytes(size.InUse), facts.Bytes(free))
	}
	if err := stepDown(ctx, t, member); err != nil {
		return err
	}
	return wait.Within(ctx, spaceLimit, func(ctx context.Context) error { return t.Etcd.Defragment(ctx, t.Address()) })
}

// Disarm checks afresh that every member has room, and proves that etcd takes writes again.
func Disarm(ctx context.Context, t *run.Task) error {
	var seen facts.Etcd
	err := wait.Until(ctx, wait.SettleLimit, wait.PollInterval, func(ctx context.Context) error {
		seen = t.AskEtcd(ctx, t.Sites())
		return quorum.Present(seen)
	})
	if err != nil {
		return err
	}
	if err := quorum.CanDisarm(t.MeasureEtcd(ctx, seen)); err != nil {
		return err
	}
	voter, _ := seen.Voter()
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		if err := t.Etcd.Disarm(ctx, voter); err != nil {
			return err
		}
		return t.Etcd.CheckWrites(ctx, voter)
	})
}
