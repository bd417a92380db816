package executor

import (
	"context"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	// pathLimit lets two connections time out before a path counts as blocked.
	pathLimit = 2 * tunnelTimeout
	// parallelPaths keeps the tunnels from one witness well below its sshd's limit of 1,024 open files.
	parallelPaths = 256
)

// Preflight checks every host of a cluster file. It needs no keys, and changes nothing.
func (e *Executor) Preflight(ctx context.Context, cluster *spec.Cluster) ([]preflight.Verdict, error) {
	e.probe(ctx, cluster.Hosts, machine.Question{DataDirs: cluster.DataDirs, Packages: cluster.Packages.For(spec.Roles()), Thorough: true})
	site := preflight.NewSite(cluster, e.factsOf)
	var paths []preflight.Path
	for _, entry := range cluster.Hosts {
		paths = append(paths, site.Paths(entry)...)
	}
	e.tryPaths(ctx, cluster, paths)
	return site.Verdicts(paths), ctx.Err()
}

func (e *Executor) factsOf(entry spec.Host) facts.Host {
	if m := e.machineAt(entry); m != nil {
		return m.Facts()
	}
	return facts.Host{}
}

// tryPaths fills in the outcomes.
func (e *Executor) tryPaths(ctx context.Context, cluster *spec.Cluster, paths []preflight.Path) {
	var group errgroup.Group
	group.SetLimit(parallelPaths)
	for i, path := range paths {
		group.Go(func() error {
			from, _ := cluster.Host(path.From)
			paths[i].Outcome = try(ctx, e.machineAt(from), path, pathLimit)
			return nil
		})
	}
	_ = group.Wait() // A failure is one of the outcomes.
}

// checkPaths keeps a new machine from being claimed while a firewall stands between it and the others.
// A restore is not held up, since the others may be what it has to mend.
func (t *task) checkPaths(ctx context.Context) error {
	cluster := t.Layout.Spec
	if t.host.Facts().Marker != nil || t.Work != state.WorkJoin || preflight.Hooked(cluster, spec.Roles()) {
		return nil
	}
	site := preflight.NewSite(cluster, t.factsOf)
	paths := site.Paths(t.Machine.Entry)
	t.tryPaths(ctx, cluster, paths)
	findings := site.Reach(t.Machine.Entry, paths)
	for _, finding := range findings {
		if finding.Result == preflight.Warning {
			t.report("warning: " + finding.Error())
		}
	}
	return findings.Err()
}
