package hostwork

import (
	"context"

	"keelson.dev/keelson/executor/internal/proof"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/op"
)

// Prove runs a pod on each of the hosts, and fails if any does not work.
func Prove(ctx context.Context, t *run.Task, o *op.Prove) error {
	var nodes []proof.Node
	for _, entry := range o.Hosts {
		nodes = append(nodes, proof.Node{Entry: entry, Machine: t.MachineAt(entry)})
	}
	cluster := t.Layout.Spec
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	outcomes := proof.Run(ctx, cluster, nodes, t.PodWitnesses(cluster), proof.AfterChange(cluster))
	resolved := false
	for _, outcome := range outcomes {
		resolved = resolved || outcome.ResolvedName()
		if outcome.Skipped != "" {
			t.Report(outcome.Host + ": " + outcome.Skipped)
		}
	}
	if err := proof.Err(outcomes); err != nil || !resolved {
		return err
	}
	return wait.Within(ctx, wait.APILimit, t.Kube.AwaitDNSRollout)
}
