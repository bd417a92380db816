package install

import (
	"context"
	"fmt"
	"slices"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/state"
)

// mustKeepWrites reports whether the changes give etcd new inputs while it takes writes, or found it. An etcd that
// refuses them already must be able to take its fix. A learner serves none.
func mustKeepWrites(ctx context.Context, t *run.Task, changes []machine.Change) bool {
	restarts := func(change machine.Change) bool {
		return change.Name == component.Etcd && change.Changed && change.Restart
	}
	switch add, adding := t.Op.(*op.Add); {
	case !slices.ContainsFunc(changes, restarts) || t.Work == state.WorkRestore:
		return false
	case adding:
		return add.InitialCluster != nil
	}
	seen, member, _ := t.FindMember(ctx)
	return seen.HasQuorum() && !member.Learner && quorum.Writable(t.MeasureEtcd(ctx, seen)) == nil
}

func requireWrites(ctx context.Context, t *run.Task) error {
	err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return t.Etcd.CheckWrites(ctx, t.Address())
	})
	if err != nil {
		return fmt.Errorf("etcd takes no writes with these settings: %w", err)
	}
	return nil
}
