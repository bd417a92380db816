package verdict

import (
	"cmp"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Conclude forgets failures whose work is no longer due, and completes a change that has nothing left.
func Conclude(b *graph.Builder) {
	if b.Plan.Problem != "" {
		b.Plan.Steps = nil
	}
	running := b.State.Cluster.Phase == state.Running
	if running {
		b.Plan.Warn(graph.NoticeEtcd, "", etcdcare.Warnings(b)...)
	}
	if running && len(b.Plan.Steps) == 0 && b.Plan.Problem == "" {
		if cluster := b.State.Cluster; b.Nodes != nil && len(kubenode.StaleNodes(b)) == 0 {
			cluster.PruneNodes = false
			b.RecordCluster(cluster)
		}
		b.EditFailures(func(t graph.WorkItem, _ *state.Failure) bool { return b.Due[t] })
		if len(b.Plan.Held) == 0 && b.Nodes != nil {
			Complete(b)
		}
	}
	for _, h := range b.Hosts {
		if h.Predecessor == nil || h.Predecessor.Name() != h.Name() {
			b.Plan.Hosts = append(b.Plan.Hosts, result(b, h))
		}
	}
	for _, cleanup := range b.State.Cluster.Cleanups {
		b.Plan.Hosts = append(b.Plan.Hosts, state.HostResult{
			Name: cleanup.Host.Name, Address: cleanup.Host.Address, Roles: cleanup.Host.Roles,
			Result: state.HostCleanupPending,
			Cause:  cmp.Or(cleanup.Failures[state.WorkRemove].Cause, "it is cleaned when it answers again"),
		})
	}
}

// Complete records that the commit is fully applied.
func Complete(b *graph.Builder) {
	target := b.In.Target
	last := b.State.Completed
	cluster := b.State.Cluster
	done := &state.Completion{
		Commit: b.State.Accepted.Commit, Digest: target.Digest, Time: b.In.Now, Roles: map[string][]spec.Role{},
	}
	done.Render = b.State.Accepted.Render
	for _, entry := range b.Spec.Hosts {
		done.Roles[entry.Name] = entry.Roles
	}
	if last == nil || last.Digest != target.Digest || last.Render != done.Render || len(cluster.InitialCluster) > 0 {
		cluster.Generation++
	}
	if cluster.Generation != b.State.Cluster.Generation || last.Commit != done.Commit {
		b.Plan.Intent.Completed = done
	}
	cluster.Approval, cluster.InitialCluster = nil, nil
	b.RecordCluster(cluster)
}
