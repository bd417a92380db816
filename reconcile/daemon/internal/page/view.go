package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/state"
)

const (
	// The margins are those of the example alerts.
	certificateMargin = 14 * day
	authorityMargin   = 90 * day
	// oldSnapshot is when a scheduled snapshot looks overdue.
	oldSnapshot = day
	// maxItems is how much is shown of a list that grows with the cluster.
	maxItems = 12
	maxDoing = 4
	// elsewhere stands for an error that the page has in another place.
	elsewhere = "(shown elsewhere on this page)"
)

// view is all that the templates draw.
type view struct {
	Cluster
	Now      time.Time
	Headline badge
	// Commit is the newest that is known, and Applied the last that was completed, if that is another.
	Commit, Applied *commitView

	// Error is the last pass's, and Outages what else keeps etcd or the API from working.
	Error   string
	Outages []string
	Rollout *rolloutView

	// Stage is empty between passes.
	Stage    state.Stage
	Stages   []state.Stage
	Elapsed  string
	Timeline *timeline
	Last     *passView
	Waiting  *waitingView
	Held     some[heldView]
	Warnings some[string]

	Hosts    hostsView
	Expiries []expiryView
	Snapshot age
	// Scheduled is set when the cluster file asks for snapshots.
	Scheduled bool
	History   []passView
}

type commitView struct {
	Hash, Subject, Body, Author string
	When                        age
	State                       badge
}

type passView struct {
	ID, Commit, Subject, Error string
	Outcome                    badge
	When                       age
	Took                       string
	Steps                      int
	// Actions counts the steps by what they did.
	Actions            []string
	Refusals           []state.Refusal
	Warnings, Troubles some[string]
}

type waitingView struct {
	Refusals []state.Refusal
	// Approve is the plan's ID, if an approval lifts every refusal.
	Approve string
	Steps   some[state.StepResult]
}

type expiryView struct {
	Name, Host string
	Left       age
}

func (n notes) view(f filter, now time.Time) view {
	v := view{
		Cluster: n.cluster, Now: now, Stage: n.stage, Stages: stages, Elapsed: exactly(now.Sub(n.started)),
		Waiting: n.waiting(), Rollout: n.rolloutView(now),
		Expiries: n.expiryViews(now), Snapshot: n.snapshot(now), Scheduled: n.expiries.Scheduled,
	}
	// An error goes to the first of these that has it.
	once := &phrase.Once{}
	if n.last != nil {
		v.Error, v.Last = once.Of(n.last.Error), new(n.pass(*n.last, now, &phrase.Once{}))
		v.Warnings = v.Last.Warnings
	}
	v.Outages = n.outages(once)
	if v.Waiting != nil {
		for _, refusal := range v.Waiting.Refusals {
			once.Of(refusal.Message)
		}
	}
	v.Hosts = n.hostsView(f, now, once)
	v.Held = n.held(once)
	v.Timeline = n.timeline(now, once)
	v.Headline = n.headline(v.Waiting)
	newest := cmp.Or(n.head, n.cluster.Accepted)
	v.Commit = n.commit(newest, now)
	if newest != n.cluster.Completed {
		v.Applied = n.commit(n.cluster.Completed, now)
	}
	for _, pass := range n.history {
		v.History = append(v.History, n.pass(pass, now, once))
	}
	return v
}

func (n notes) headline(waiting *waitingView) badge {
	switch {
	case n.blocked():
		return badge{"Blocked", warn}
	case len(n.steps) > 0:
		return badge{"Working", busy}
	case n.last == nil:
		return badge{"Starting", plain}
	case n.cluster.Paused:
		return badge{"Paused", warn}
	case waiting != nil && waiting.Approve != "":
		return badge{"Waiting for approval", warn}
	case n.cluster.Phase == state.Destroyed:
		return badge{"Destroyed", plain}
	case n.last.Outcome == state.Applied, n.last.Outcome == state.Unchanged:
		return badge{"Up to date", good}
	}
	return outcomeBadge(n.last.Outcome)
}

func outcomeBadge(outcome state.Outcome) badge {
	return cmp.Or(map[state.Outcome]badge{
		state.Unchanged: {"Nothing to do", good}, state.Applied: {"Applied", good},
		state.Partial: {"Partly done", warn}, state.Refused: {"Refused", warn},
		state.Invalid: {"Invalid file", bad}, state.Failed: {"Failed", bad}, state.Interrupted: {"Interrupted", plain},
	}[outcome], badge{string(outcome), plain})
}

func (n notes) commit(hash string, now time.Time) *commitView {
	if hash == "" {
		return nil
	}
	known := n.commits[hash]
	v := &commitView{
		Hash: hash, Subject: known.Subject, Body: known.Body, Author: known.Author, State: badge{"Not applied", warn},
	}
	if !known.Time.IsZero() {
		v.When = ago(known.Time, now)
	}
	switch hash {
	case n.cluster.Completed:
		v.State = badge{"Applied", good}
	case n.cluster.Accepted:
		v.State = badge{"Not finished", busy}
	}
	return v
}

func (n notes) waiting() *waitingView {
	// Once its commit is accepted, a plan waits no more, though the pass that applies it may last long.
	if n.last == nil || len(n.last.Refusals) == 0 ||
		len(n.steps) > 0 && n.cluster.Accepted == cmp.Or(n.head, n.last.Commit) {
		return nil
	}
	v := &waitingView{Refusals: n.last.Refusals, Approve: n.last.Plan, Steps: first(maxItems, n.refused)}
	for _, refusal := range v.Refusals {
		if !refusal.Approvable {
			v.Approve = ""
		}
	}
	return v
}

func (n notes) pass(pass state.Pass, now time.Time, once *phrase.Once) passView {
	fresh := func(text string) string {
		if text == "" {
			return ""
		}
		return cmp.Or(once.Of(text), elsewhere)
	}
	failure := fresh(pass.Error)
	refusals := slices.Clone(pass.Refusals)
	for i := range refusals {
		refusals[i].Message = fresh(refusals[i].Message)
	}
	var actions []string
	var troubles [][2]string
	counts := map[string]int{}
	for _, step := range pass.Steps {
		counts[step.Action]++
		if counts[step.Action] == 1 {
			actions = append(actions, step.Action)
		}
		if step.Status == state.StepFailed {
			troubles = append(troubles, [2]string{
				cmp.Or(step.Host, "cluster") + ", " + progress{StepResult: step}.name(), step.Error,
			})
		}
	}
	for i, action := range actions {
		actions[i] = fmt.Sprintf("%s × %d", action, counts[action])
	}
	for _, host := range pass.Hosts {
		if host.Result == state.HostUnreachable || host.Result == state.HostUnhealthy {
			troubles = append(troubles, [2]string{host.Name + ", " + string(host.Result), host.Cause})
		}
	}
	shown := some[string]{More: first(maxItems, troubles).More}
	for _, trouble := range first(maxItems, troubles).Shown {
		shown.Shown = append(shown.Shown, trouble[0]+": "+fresh(trouble[1]))
	}
	return passView{
		ID: fmt.Sprint("pass-", pass.Finished.UnixNano()), Commit: pass.Commit, Subject: n.commits[pass.Commit].Subject,
		Error:   failure,
		Outcome: outcomeBadge(pass.Outcome), When: ago(pass.Finished, now),
		Took:  exactly(pass.Finished.Sub(pass.Started)),
		Steps: len(pass.Steps), Actions: actions, Refusals: refusals, Warnings: first(maxItems, pass.Warnings),
		Troubles: shown,
	}
}

// expiryViews lists the first leaf to expire, and each CA.
func (n notes) expiryViews(now time.Time) (all []expiryView) {
	if leaves := n.expiries.Certificates; len(leaves) > 0 {
		host := slices.MinFunc(slices.Sorted(maps.Keys(leaves)), func(a, b string) int {
			return leaves[a].Compare(leaves[b])
		})
		all = append(all, expiryView{Host: host, Left: expiry(leaves[host], now, certificateMargin)})
	}
	for _, name := range slices.Sorted(maps.Keys(n.expiries.Authorities)) {
		all = append(all, expiryView{Name: name, Left: expiry(n.expiries.Authorities[name], now, authorityMargin)})
	}
	return all
}

func (n notes) snapshot(now time.Time) age {
	if n.expiries.Snapshot.IsZero() {
		return age{}
	}
	newest := ago(n.expiries.Snapshot, now)
	if n.expiries.Scheduled && now.Sub(newest.At) > oldSnapshot {
		newest.Tone = warn
	}
	return newest
}
