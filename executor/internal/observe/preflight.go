package observe

import (
	"context"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
)

const (
	// pathLimit lets two connections time out before a path counts as blocked.
	pathLimit = 2 * tunnelTimeout
	// parallelPaths keeps the tunnels from one witness well below its sshd's limit of 1,024 open files.
	parallelPaths = 256
)

// Preflight checks every host of a cluster file. It needs no keys, and changes nothing.
func (f *Fleet) Preflight(ctx context.Context, cluster *spec.Cluster) ([]preflight.Verdict, error) {
	f.probe(ctx, cluster.Hosts, machine.Question{
		DataDirs: cluster.DataDirs, Packages: cluster.Packages.For(spec.Roles()), Thorough: true,
	})
	site := preflight.NewSite(cluster, f.FactsOf)
	var paths []preflight.Path
	for _, entry := range cluster.Hosts {
		paths = append(paths, site.Paths(entry)...)
	}
	f.TryPaths(ctx, cluster, paths)
	return site.Verdicts(paths), ctx.Err()
}

// FactsOf returns no facts for an entry that has not been probed.
func (f *Fleet) FactsOf(entry spec.Host) facts.Host {
	if m := f.MachineAt(entry); m != nil {
		return m.Facts()
	}
	return facts.Host{}
}

// TryPaths fills in the outcomes.
func (f *Fleet) TryPaths(ctx context.Context, cluster *spec.Cluster, paths []preflight.Path) {
	var group errgroup.Group
	group.SetLimit(parallelPaths)
	for i, path := range paths {
		group.Go(func() error {
			from, _ := cluster.Host(path.From)
			paths[i].Outcome = Try(ctx, f.MachineAt(from), path, pathLimit)
			return nil
		})
	}
	_ = group.Wait() // A failure is one of the outcomes.
}
