package page

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const hostsPerPage = 50

func markBadge(mark state.Result) badge {
	return badge{string(mark), cmp.Or(map[state.Result]tone{
		state.HostFailed: bad, state.HostUnreachable: bad, state.HostUnhealthy: bad, state.HostNotReady: bad,
		health.Working: busy, health.Cordoned: warn, state.HostWaiting: warn, state.HostHeld: warn,
		state.HostCleanupPending: warn, state.HostReady: good,
	}[mark], plain)}
}

// filter is the part of the hosts that an address asks for.
type filter struct {
	Words  string
	Role   spec.Role
	Health state.Result
	Page   int
}

func filterOf(query url.Values) filter {
	// What is no number is the first page.
	number, _ := strconv.Atoi(query.Get("page"))
	return filter{query.Get("q"), spec.Role(query.Get("role")), state.Result(query.Get("health")), number}
}

func (f filter) link() string {
	query := url.Values{"q": {f.Words}, "role": {string(f.Role)}, "health": {string(f.Health)}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if f.Page > 1 {
		query.Set("page", strconv.Itoa(f.Page))
	}
	return "?" + query.Encode() + "#hosts"
}

func (f filter) passes(row hostRow) bool {
	if f.Role != "" && !slices.Contains(row.Roles, f.Role) ||
		f.Health != "" && !slices.Contains(row.Marks(), f.Health) {
		return false
	}
	for word := range strings.FieldsSeq(strings.ToLower(f.Words)) {
		has := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
		if !has(row.Name) && !has(row.Address) && !has(row.Version) && !slices.ContainsFunc(row.Labels, has) {
			return false
		}
	}
	return true
}

func labelsOf(host Host) (labels []string) {
	for _, key := range slices.Sorted(maps.Keys(host.Labels)) {
		labels = append(labels, key+"="+host.Labels[key])
	}
	return labels
}

// roleView is how the hosts of one role stand.
type roleView struct {
	Role        spec.Role
	Link, Ready string
	Shares      []share
}

// share is the hosts that have one mark, and their part of a role's bar.
type share struct {
	badge
	extent
	Count int
	Link  string
}

type hostRow struct {
	health.Host
	Version      string
	Badges       []badge
	Notes        []badge
	Labels       []string
	Certificates age
}

type hostsView struct {
	filter
	Observed age
	// Kubernetes says which releases run, and Unwell counts the hosts that need a person.
	Kubernetes string
	Unwell     int
	Roles      []roleView
	// Also counts the marks that say nothing of whether a role works.
	Also    []share
	Healths []state.Result
	Rows    []hostRow
	Total   int
	// Range says which rows these are. Previous and Next are empty at the ends.
	Range, Previous, Next string
}

// standing returns the hosts as they are at this moment, with the worst first.
func (n notes) standing() []health.Host {
	results := make([]state.HostResult, len(n.hosts))
	for i, host := range n.hosts {
		results[i] = host.HostResult
	}
	hosts := health.Hosts(n.health, results, n.cluster.Wanted)
	byName := map[string]*health.Host{}
	for i := range hosts {
		if hosts[i].Condition != state.HostCleanupPending {
			byName[hosts[i].Name] = &hosts[i]
		}
	}
	for _, s := range n.steps[n.observed:] {
		switch host := byName[s.Host]; {
		case host == nil:
		case s.Status == state.StepFailed:
			host.Work, host.WorkCause = state.HostFailed, s.Error
		case s.Status == state.StepRunning:
			host.Working = true
		}
	}
	health.Sort(hosts)
	return hosts
}

func (n notes) hostsView(f filter, now time.Time, once *phrase.Once) hostsView {
	hosts := n.standing()
	view := hostsView{
		filter: f, Roles: rolesOf(hosts), Also: alsoOf(hosts), Healths: health.Marks(), Total: len(hosts),
		Kubernetes: phrase.Kubernetes(hosts, n.cluster.Wanted.Node),
	}
	if n.health != nil {
		view.Observed = ago(n.health.Observed, now)
	}
	planned := map[string]Host{}
	for _, host := range n.hosts {
		planned[host.Name] = host
	}
	var rows []hostRow
	for _, host := range hosts {
		if host.Unwell() {
			view.Unwell++
		}
		row := hostRow{
			Host: host, Version: phrase.Version(host.Versions, n.cluster.Wanted), Labels: labelsOf(planned[host.Name]),
		}
		if f.passes(row) {
			rows = append(rows, row)
		}
	}
	view.turnTo(rows)
	for i := range view.Rows {
		n.annotate(&view.Rows[i], now, once)
	}
	return view
}

// turnTo keeps the page of rows that the filter asks for.
func (v *hostsView) turnTo(rows []hostRow) {
	if len(rows) == 0 {
		return
	}
	pages := (len(rows) + hostsPerPage - 1) / hostsPerPage
	number := min(max(v.Page, 1), pages)
	from, to := (number-1)*hostsPerPage, min(number*hostsPerPage, len(rows))
	v.Rows, v.Range = rows[from:to], phrase.Count(len(rows), "host")
	if pages > 1 {
		v.Range = fmt.Sprintf("%d–%d of %s", from+1, to, v.Range)
	}
	if number > 1 {
		v.Previous = filter{v.Words, v.Role, v.Health, number - 1}.link()
	}
	if number < pages {
		v.Next = filter{v.Words, v.Role, v.Health, number + 1}.link()
	}
}

func (n notes) annotate(row *hostRow, now time.Time, once *phrase.Once) {
	for _, mark := range row.Marks() {
		row.Badges = append(row.Badges, markBadge(mark))
	}
	row.Certificates = expiry(n.expiries.Certificates[row.Name], now, certificateMargin)
	if row.Problem != "" {
		row.Notes = []badge{{cmp.Or(once.Of(row.Problem), "as above"), markBadge(row.Condition).Tone}}
	}
	if row.WorkCause != "" && row.WorkCause != row.Problem {
		row.Notes = append(row.Notes, badge{cmp.Or(once.Of(row.WorkCause), "as above"), markBadge(row.Work).Tone})
	}
}

// rolesOf counts a host as ready in each role that works there, whatever is wrong with its others.
func rolesOf(hosts []health.Host) (views []roleView) {
	for _, role := range health.Roles(hosts) {
		view := roleView{Role: role.Role, Link: filter{Role: role.Role}.link(), Ready: phrase.Ready(role)}
		counts := map[state.Result]int{}
		for _, host := range hosts {
			switch host.Serves[role.Role] {
			case state.Yes:
				counts[state.HostReady]++
			case state.No, state.Unknown:
				counts[whyNot(host)]++
			}
		}
		before := 0
		// The worst are drawn last: one host in a thousand gets more than its share of the bar, and must lie on top.
		for _, mark := range slices.Backward(health.Marks()) {
			if n := counts[mark]; n > 0 {
				part := extentOf(float64(before), float64(n), float64(role.Total))
				view.Shares = append(view.Shares, share{
					markBadge(mark), part, n, filter{Role: role.Role, Health: mark}.link(),
				})
				before += n
			}
		}
		views = append(views, view)
	}
	return views
}

// whyNot is the mark of a host on which a role does not work. One that is ready has yet to get that role.
func whyNot(host health.Host) state.Result {
	if mark := host.Marks()[0]; mark != state.HostReady {
		return mark
	}
	return state.HostNotJoined
}

func alsoOf(hosts []health.Host) (shares []share) {
	counts := map[state.Result]int{}
	for _, host := range hosts {
		for _, mark := range host.Marks() {
			counts[mark]++
		}
	}
	for _, mark := range []state.Result{state.HostFailed, health.Working, health.Cordoned, health.Outdated} {
		if counts[mark] > 0 {
			link := filter{Health: mark}.link()
			shares = append(shares, share{badge: markBadge(mark), Count: counts[mark], Link: link})
		}
	}
	return shares
}
