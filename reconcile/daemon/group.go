package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/clusters"
	"keelson.dev/keelson/state"
)

// Group runs the clusters of a repository side by side. They share the endpoints and the fetches, and no lock.
type Group struct {
	set     *clusters.Set
	options Options
	output  func(clusters.Cluster) Output
}

// Output is where one cluster's passes are shown.
type Output interface {
	reconcile.Observer
	// Pass is Options.Ended. A run of one pass calls it too.
	Pass(state.Pass)
}

// Result is how a cluster's pass has ended.
type Result struct {
	clusters.Cluster
	state.Pass
}

// NewGroup checks the options, of which it ignores Ended.
func NewGroup(set *clusters.Set, options Options, output func(clusters.Cluster) Output) (*Group, error) {
	options, err := options.checked()
	if err == nil {
		err = set.CheckLocation()
	}
	return &Group{set, options, output}, err
}

// service calls awaits when a pass is about to ask how far another cluster is. Its reconciler is to be closed.
func (g *Group) service(cluster clusters.Cluster, awaits clusters.Found) (*Service, error) {
	output, own := g.output(cluster), g.set.Options(cluster)
	own.Observer, own.Siblings = output, g.set.Siblings(cluster.Name, awaits)
	r, err := reconcile.New(own)
	if err != nil {
		return nil, err
	}
	options := g.options
	options.Log, options.Ended = options.Log.With("cluster", cluster.Name), output.Pass
	return newService(r, options, cluster.Name), nil
}

// checkSameCluster keeps a file from being applied with another cluster's state. Damage is for the pass to report.
func (s *Service) checkSameCluster(ctx context.Context) error {
	if current, _ := s.reconciler.CheckState(); current != nil {
		return s.reconciler.CheckSameCluster(ctx, current)
	}
	return nil
}

// startFailure stands for a pass that could not begin.
func startFailure(cause error) state.Pass {
	now := time.Now().UTC()
	pass := state.Pass{Started: now, Finished: now, Outcome: state.Failed, Error: cause.Error()}
	if errors.As(cause, new(*state.LockedError)) || errors.Is(cause, reconcile.ErrOtherCluster) {
		pass.Outcome = state.Refused
	}
	return pass
}

// Once runs one pass of each cluster, all at the same commit. One that has a commit to take waits for the pass of
// the cluster that it comes after. With an error, the results are those of the clusters that could be found.
func (g *Group) Once(ctx context.Context) ([]Result, error) {
	g.set.Pin()
	found, err := g.set.List(ctx)
	ended := map[string]chan struct{}{}
	for _, cluster := range found {
		ended[cluster.Name] = make(chan struct{})
	}
	// A pass's own context outlasts a signal, so that its steps can end.
	await := func(_ context.Context, predecessor, _ string) {
		select {
		case <-ended[predecessor]:
		case <-ctx.Done():
		}
	}
	results := make([]Result, len(found))
	var running sync.WaitGroup
	for i, cluster := range found {
		running.Go(func() {
			defer close(ended[cluster.Name])
			pass, err := g.once(ctx, cluster, await)
			if err != nil {
				pass = startFailure(err)
			}
			results[i] = Result{cluster, pass}
			g.output(cluster).Pass(pass)
		})
	}
	running.Wait()
	return results, err
}

func (g *Group) once(ctx context.Context, cluster clusters.Cluster, await clusters.Found) (state.Pass, error) {
	s, err := g.service(cluster, await)
	if err != nil {
		return state.Pass{}, err
	}
	defer s.reconciler.Close()
	if err := s.checkSameCluster(ctx); err != nil {
		return state.Pass{}, err
	}
	return s.Once(ctx)
}
