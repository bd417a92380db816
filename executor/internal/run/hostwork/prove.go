package hostwork

import (
	"context"
	"slices"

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
	outcomes := t.HeadStart.Run(ctx, cluster, nodes, t.PodWitnesses(cluster))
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

// beginProof gives a head start to the pod of a Node that is about to register, if the job goes on to prove it.
func beginProof(t *run.Task) {
	for _, s := range t.Steps {
		proving, is := s.Op.(*op.Prove)
		if !is {
			continue
		}
		if names := proving.Names(); slices.Contains(names, t.Host) {
			witnesses := slices.DeleteFunc(t.PodWitnesses(t.Layout.Spec), func(node proof.Node) bool {
				return slices.Contains(names, node.Entry.Name)
			})
			t.HeadStart.Begin(t.Layout.Spec, proof.Node{Entry: t.Machine.Entry, Machine: t.Remote.Machine}, witnesses)
			return
		}
	}
}
