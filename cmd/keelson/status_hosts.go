package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/state"
)

// How much of a large cluster is listed: hosts in all, hosts with the same trouble, and lines of errors.
const briefHosts, briefAlike, briefLines = 8, 3, 16

func (t statusText) healthRows() (rows [][]string) {
	var roles []string
	for _, role := range t.Roles {
		roles = append(roles, string(role.Role)+" "+phrase.Ready(role))
	}
	switch {
	case len(roles) == 0:
	case t.Observed.IsZero():
		rows = labelled("Observed:", "never")
	case t.now.IsZero():
		rows = labelled("Roles:", strings.Join(roles, ", "))
	default:
		rows = [][]string{{"Observed:", stamp(t.Observed) + t.ago(t.Observed)}, {"Roles:", strings.Join(roles, ", ")}}
	}
	if running := phrase.Kubernetes(t.Hosts, t.Wanted.Node); running != "" && t.Phase.Exists() {
		rows = append(rows, []string{"Kubernetes:", running})
	}
	etcd := etcdRows(t.Etcd)
	// The cause is among the errors.
	if len(etcd) > 0 && t.Etcd.Problem != "" {
		etcd[0][1] = map[state.Answer]string{
			state.Yes: "has quorum, and takes no writes", state.No: "has no quorum", state.Unknown: "unknown",
		}[t.Etcd.Quorum]
	}
	return append(rows, etcd...)
}

func (t statusText) hostRow(host health.Host) []string {
	var marks []string
	for _, mark := range host.Marks() {
		marks = append(marks, string(mark))
	}
	version := phrase.Version(host.Versions, t.Wanted)
	return []string{host.Name, host.Address, roleList(host.Roles), version, strings.Join(marks, ", ")}
}

// hostTable returns the hosts that it has listed. Of many, those are a few with each kind of trouble.
func (t statusText) hostTable() (listed []health.Host) {
	rows := [][]string{{"HOST", "ADDRESS", "ROLES", "VERSION", "STATUS"}}
	alike, rest := map[state.Result]int{}, map[state.Result]int{}
	for _, host := range t.Hosts {
		worst := host.Worst()
		alike[worst]++
		notable := host.Unwell() || host.Working || host.Cordoned || worst == state.HostCleanupPending
		if t.brief() && (!notable || alike[worst] > briefAlike || len(listed) == briefHosts) {
			rest[worst]++
			continue
		}
		listed, rows = append(listed, host), append(rows, t.hostRow(host))
	}
	if len(t.Hosts) > 0 {
		t.linef("")
	}
	if len(listed) > 0 {
		t.table("", rows)
	}
	var counts []string
	for _, mark := range health.Marks() {
		if rest[mark] > 0 {
			counts = append(counts, fmt.Sprint(rest[mark], " ", mark))
		}
	}
	if len(counts) > 0 {
		noun := map[bool]string{true: "more host", false: "host"}[len(listed) > 0]
		t.linef("%s: %s (--all lists them)", phrase.Count(len(t.Hosts)-len(listed), noun), strings.Join(counts, ", "))
	}
	return listed
}

// trouble is one text, and the hosts of which it is true.
type trouble struct {
	work, text string
	hosts      []string
}

// label stands before its text.
func (t *trouble) label(brief bool) string {
	hosts := strings.Join(t.hosts, ", ")
	if brief {
		hosts = phrase.Names(t.hosts)
	}
	if about := strings.TrimSpace(t.work + " " + hosts); about != "" {
		return about + ": "
	}
	return ""
}

// troubleList keeps troubles in the order in which they are first added.
type troubleList struct {
	all    []*trouble
	byText map[string]*trouble
}

func (l *troubleList) add(work, host, text string) {
	if text == "" {
		return
	}
	found := l.byText[text]
	if found == nil {
		if l.byText == nil {
			l.byText = map[string]*trouble{}
		}
		found = &trouble{work: work, text: text}
		l.all, l.byText[text] = append(l.all, found), found
	}
	if host != "" && !slices.Contains(found.hosts, host) {
		found.hosts = append(found.hosts, host)
	}
}

// gatherTroubles leaves out what is only true of hosts that are not listed, except for work that waits.
func (t statusText) gatherTroubles(listed []health.Host) []*trouble {
	var list troubleList
	if t.LastPass != nil && !t.Superseded() {
		list.add("", "", t.Standing().Error)
	}
	if t.Etcd != nil {
		list.add("", "", t.Etcd.Problem)
	}
	list.add("Kubernetes API", "", t.APIProblem)
	if progress := cmp.Or(t.Progress, t.CutOff); progress != nil {
		for _, step := range progress.Failed {
			if step.Host == "" {
				list.add(step.Action, "", step.Detail)
			}
		}
	}
	// Those that are listed come first among the hosts.
	for i, host := range slices.Concat(listed, t.Hosts) {
		for _, text := range []string{host.Problem, host.WorkCause} {
			if i < len(listed) || list.byText[text] != nil {
				list.add("", host.Name, text)
			}
		}
	}
	if t.LastPass == nil || t.Superseded() {
		return list.all
	}
	causes := map[[2]string]bool{}
	for _, host := range t.Hosts {
		causes[[2]string{host.Name, host.Problem}] = true
		causes[[2]string{host.Name, host.WorkCause}] = host.Work == state.HostFailed
	}
	for _, held := range t.LastPass.Held {
		// What a refusal or a pause leaves out goes without saying.
		if held.Kind != string(diff.LeftOut) && !causes[[2]string{held.Host, held.Reason}] {
			list.add(held.Work, held.Host, held.Reason)
		}
	}
	return list.all
}

// troubles prints each error once. For a large cluster, it stops before the first that would not fit.
func (t statusText) troubles(listed []health.Host) {
	var once phrase.Once
	all, lines := t.gatherTroubles(listed), 0
	for i, trouble := range all {
		text := once.Of(trouble.text)
		if text == "" {
			continue
		}
		text = trouble.label(t.brief()) + strings.ReplaceAll(text, "\n", "\n  ")
		if lines == 0 {
			t.linef("")
		}
		rows := strings.Split(text, "\n")
		shown := t.most(briefLines-lines, len(rows))
		if shown == len(rows) || lines == 0 {
			t.linef("%s", strings.Join(rows[:shown], "\n"))
		}
		if shown < len(rows) && lines == 0 {
			t.more(len(rows)-shown, "line")
			return
		}
		if shown < len(rows) {
			t.more(len(all)-i, "cause")
			return
		}
		lines += shown
	}
}
