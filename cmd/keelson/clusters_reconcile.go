package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/reconcile/clusters"
	"keelson.dev/keelson/reconcile/daemon"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// outputs gives each cluster of a pattern its place in the log.
type outputs func(clusters.Cluster) daemon.Output

func (a *app) reconcileSeveral(ctx context.Context, once bool, options daemon.Options, output outputs) error {
	set, err := a.openSet()
	if err != nil {
		return err
	}
	group, err := daemon.NewGroup(set, options, output)
	if err != nil {
		return usageError{err}
	}
	if !once {
		return group.Loop(ctx)
	}
	results, err := group.Once(ctx)
	rows := [][]string{{"CLUSTER", "RESULT"}}
	for _, result := range results {
		rows = append(rows, []string{result.Name, summary(result.Pass)})
	}
	if len(results) > 0 && a.printsResults() {
		if !a.flags.json() {
			fmt.Fprintln(a.out)
		}
		err = errors.Join(err, show(a, results, func(page *page) { page.table("", rows) }))
	}
	if err != nil {
		return classify(err)
	}
	return worst(results, func(result daemon.Result) exitCode { return exitOf(result.Outcome) })
}

// clusterResults prints each cluster's result whole, as it comes.
type clusterResults struct {
	app *app
	// once leaves JSON to the list at the end.
	once bool
	mu   sync.Mutex
}

func (r *clusterResults) text(cluster clusters.Cluster, pass state.Pass) (string, error) {
	var text strings.Builder
	own := *r.app
	own.out = &text
	if own.flags.json() {
		if r.once {
			return "", nil
		}
		err := show(&own, daemon.Result{Cluster: cluster, Pass: pass}, nil)
		return text.String(), err
	}
	states, err := own.flags.stateLocation()
	own.flags.options.State = statestore.Below(states, cluster.Name)
	var title page
	title.heading(cluster)
	text.Write(title.text.Bytes())
	err = errors.Join(err, own.showPass(pass))
	return text.String(), err
}

func (r *clusterResults) print(cluster clusters.Cluster, pass state.Pass) error {
	text, err := r.text(cluster, pass)
	r.mu.Lock()
	defer r.mu.Unlock()
	_, failure := fmt.Fprint(r.app.out, text)
	return errors.Join(err, failure)
}

// clusterProgress puts a cluster's name before all that it shows.
type clusterProgress struct {
	cluster  clusters.Cluster
	progress *progress
	results  *clusterResults
}

func (p clusterProgress) log(line string) {
	if line != "" {
		p.progress.print(p.cluster.Name + ": " + line)
	}
}

// Plan implements reconcile.Observer.
func (p clusterProgress) Plan(plan *diff.Plan) { p.log(planLine(plan)) }

// Step implements reconcile.Observer.
func (p clusterProgress) Step(result state.StepResult, detail string) {
	result.Host = p.cluster.Name + "/" + cmp.Or(result.Host, "cluster")
	p.progress.Step(result, detail)
}

// Pass implements daemon.Output.
func (p clusterProgress) Pass(pass state.Pass) {
	a := p.progress.app
	var err error
	if sameFile(a.out, a.errOut) && !a.flags.json() {
		// The lines of other clusters' steps may be drawn below.
		var text string
		text, err = p.results.text(p.cluster, pass)
		p.progress.print(strings.TrimSpace(text) + "\n")
	} else {
		for _, line := range failureLines(pass) {
			p.log(line)
		}
		err = p.results.print(p.cluster, pass)
	}
	if err != nil {
		p.log("cannot print the result: " + err.Error())
	}
	if a.flags.timings {
		p.progress.timings(pass)
	}
}

func (a *app) textOutputs(progress *progress, once bool) outputs {
	results := &clusterResults{app: a, once: once}
	return func(cluster clusters.Cluster) daemon.Output { return clusterProgress{cluster, progress, results} }
}

func (a *app) jsonOutputs(log *slog.Logger, once bool) outputs {
	results := &clusterResults{app: a, once: once}
	return func(cluster clusters.Cluster) daemon.Output {
		return a.jsonOutput(log.With("cluster", cluster.Name), func(pass state.Pass) error {
			return results.print(cluster, pass)
		})
	}
}
