package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

// statusText writes a status for people.
type statusText struct {
	*page
	reconcile.Status
	// now is zero to leave out how long ago things were.
	now time.Time
	all bool
}

// fewHosts is the size up to which a cluster is shown in full.
const fewHosts = 10

func (t statusText) brief() bool { return !t.all && len(t.Hosts) > fewHosts }

// most is how many items of a list are shown.
func (t statusText) most(inBrief, of int) int {
	if t.brief() {
		return min(inBrief, of)
	}
	return of
}

func (t statusText) write() {
	t.table("", slices.Concat(t.standingRows(), t.passRows(), t.healthRows()))
	listed := t.hostTable()
	t.troubles(listed)
	if t.LastPass != nil && !t.Superseded() {
		if len(t.LastPass.Requests) > 0 {
			t.savedSnapshots(t.LastPass.Steps)
		}
		shown := t.most(2, len(t.LastPass.Warnings))
		t.warnings(t.LastPass.Warnings[:shown])
		t.more(len(t.LastPass.Warnings)-shown, "warning")
		t.refusals(t.Standing().Plan, t.Refusals())
	}
}

func (t statusText) more(n int, noun string) {
	if n > 0 {
		t.linef("… and %s, which --all shows", phrase.Count(n, "more "+noun))
	}
}

// labelled gives the label to the first of the lines.
func labelled(label string, lines ...string) (rows [][]string) {
	for _, line := range lines {
		rows, label = append(rows, []string{label, line}), ""
	}
	return rows
}

// ago follows a time.
func (t statusText) ago(moment time.Time) string {
	if t.now.IsZero() {
		return ""
	}
	return ", " + phrase.Ago(moment, t.now)
}

func (t statusText) problems() (lines []string) {
	for _, problem := range t.Problems {
		lines = append(lines, problem.Message)
	}
	switch {
	case len(lines) > 0:
		return lines
	case t.Progress != nil:
		return []string{"working"}
	}
	return []string{"healthy"}
}

func (t statusText) standingRows() [][]string {
	rows := labelled("Cluster:", "none yet")
	if t.Phase != "" {
		rows[0][1] = fmt.Sprintf("%s (%s), %s", t.Name, t.ClusterID, t.Phase)
	}
	rows = append(rows, labelled("Status:", t.problems()...)...)
	if t.Phase != "" {
		commit := fmt.Sprintf("%.12s", t.Accepted)
		if t.Completed != t.Accepted && t.Phase.Exists() {
			commit += fmt.Sprintf(", not finished (last finished: %.12s)", cmp.Or(t.Completed, "none"))
		}
		rows = append(rows, []string{"Commit:", commit})
	}
	keelson := "not running"
	if h := t.Holder; h != nil {
		doing := "in a pass"
		switch {
		case !t.SilentSince.IsZero():
			doing = "silent"
		case h.Loop:
			doing = "looping"
		}
		keelson = fmt.Sprintf("%s, process %d on %s, since %s", doing, h.PID, h.Host, stamp(h.Since))
	}
	rows = append(rows, []string{"Keelson:", keelson})
	if t.Paused != nil {
		since := fmt.Sprintf("since %s (%s)", stamp(t.Paused.Since), cmp.Or(t.Paused.Reason, "no reason was given"))
		if t.Paused.By != "" {
			since += ", by " + t.Paused.By
		}
		rows = append(rows, []string{"Paused:", since})
	}
	if t.Restoring != "" {
		rows = append(rows, []string{"Restoring:", t.Restoring})
	}
	if t.Adoption != nil {
		rows = append(rows, labelled("Adoption:", t.Adoption.Describe()...)...)
	}
	for _, request := range t.Requests {
		rows = append(rows, []string{"Requested:", view.Request(request)})
	}
	return rows
}

func (t statusText) passRows() (rows [][]string) {
	switch {
	case t.Progress != nil:
		lines := t.steps(*t.Progress, t.now)
		shown := t.most(3, len(lines))
		rows = labelled("Now:", lines[:shown]...)
		if more := len(lines) - shown; more > 0 {
			rows = append(rows, []string{"", "and " + phrase.Count(more, "more step")})
		}
	case t.CutOff != nil:
		rows = labelled("Cut off:", fmt.Sprintf("at %s%s, while %s", stamp(t.CutOff.Updated), t.ago(t.CutOff.Updated),
			t.steps(*t.CutOff, time.Time{})[0]))
	case t.Rollout != nil:
		rows = labelled("Rollout:", phrase.Rollout(t.Rollout)+"; not yet "+phrase.Names(t.Rollout.Left))
	}
	if last := t.LastPass; last != nil {
		ended := summary(*last)
		// In git, an idle pass leaves only its time.
		if t.Checked.After(last.Finished) && last.Outcome == state.Applied {
			ended = summary(state.Pass{Outcome: state.Unchanged}) + " Before that: " + ended
		}
		if !t.now.IsZero() {
			ended = phrase.Ago(t.Checked, t.now) + ". " + ended
		}
		rows = append(rows, []string{"Last pass:", ended})
	}
	return rows
}

func (t statusText) steps(progress state.Progress, now time.Time) []string {
	progress.Rollout = t.Rollout
	return phrase.Progress(progress, now)
}
