package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/clusters"
	"keelson.dev/keelson/state/statestore"
)

// several reports whether the command is about all clusters of a pattern.
func (f *flags) several() bool { return clusters.IsPattern(f.options.Path) }

// pickCluster turns a pattern and --cluster into that cluster's file and state.
func (f *flags) pickCluster() error {
	if f.cluster == "" {
		return nil
	}
	if !f.several() {
		return usagef("--cluster picks one of the clusters of a pattern; give --path, as in 'clusters/*/cluster.yaml'")
	}
	pattern, err := clusters.ParsePattern(f.options.Path)
	if err == nil {
		f.pattern = f.options.Path
		f.options.Path, err = pattern.File(f.cluster)
	}
	if err != nil {
		return usageError{err}
	}
	f.states, err = f.stateLocation()
	f.options.State = statestore.Below(f.states, f.cluster)
	return err
}

// openSet is open for several.
func (a *app) openSet() (*clusters.Set, error) {
	options, err := a.options()
	if err != nil {
		return nil, err
	}
	set, err := clusters.Open(options)
	if err != nil {
		return nil, usageError{err}
	}
	return set, nil
}

// amongOthers makes sure that a command for one cluster has been told which of a pattern's, and lets it see the others.
func (a *app) amongOthers(options reconcile.Options) (reconcile.Siblings, error) {
	f := &a.flags
	if f.cluster != "" && options.State != os.DevNull {
		options.Path, options.State = f.pattern, f.states
	} else if !f.several() || a.runByKubectl() {
		return nil, nil
	}
	set, err := clusters.Open(options)
	if err != nil {
		return nil, usageError{err}
	}
	// The repository is not asked: it may be down, and a command that reads it finds a file that is not there.
	stored, trouble := set.WithStates(a.command.Context())
	var names []string
	for _, cluster := range stored {
		names = append(names, cluster.Name)
	}
	known := ""
	if len(names) > 0 {
		known = "; those with a state are " + strings.Join(names, ", ")
	}
	switch {
	case f.cluster == "":
		return nil, usagef("this command is for one of the clusters of %s, so give --cluster NAME%s",
			options.Path, known)
	case a.isCommand("reconcile", "plan", "check", "stage", "trust", "state recover", "snapshot restore"):
	case trouble == nil && !slices.Contains(names, f.cluster):
		return nil, usagef("no cluster %s has a state%s", f.cluster, known)
	}
	return set.Siblings(f.cluster, func(context.Context, string, string) {}), nil
}

// refuseStates keeps a request such as pause from going to a place that no pass reads.
func refuseStates(ctx context.Context, store *statestore.Store) error {
	// A place that cannot be listed cannot be written either.
	names, _ := store.Nested(ctx, 2)
	if len(names) == 0 {
		return nil
	}
	return usagef("%s holds the states of the clusters %s; name one, as in --state %s, or give the pattern as --path",
		store, strings.Join(names, ", "), statestore.Below(store.String(), names[0]))
}

// eachCluster asks about all at once, so that one that hangs delays no other. Each gets the app as --cluster makes it.
func eachCluster[Result any](a *app, found []clusters.Cluster, ask func(*app, clusters.Cluster) Result) []Result {
	results := make([]Result, len(found))
	var asking sync.WaitGroup
	for i, cluster := range found {
		own := *a
		own.flags.cluster, own.flags.identities = cluster.Name, slices.Clone(a.flags.identities)
		// The pattern and the state's location have given these names.
		_ = own.flags.pickCluster()
		asking.Go(func() { results[i] = ask(&own, cluster) })
	}
	asking.Wait()
	return results
}

func (p *page) heading(cluster clusters.Cluster) { p.linef("\nCluster %s\n", cluster.Name) }
