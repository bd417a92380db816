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

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const hostsPerPage = 50

// The healths that are no result of a pass.
const (
	working state.Result = "working"
	unknown state.Result = "unknown"
)

// healths has those that need a person first.
var healths = []state.Result{
	state.HostFailed, state.HostUnreachable, state.HostUnhealthy, working, state.HostWaiting, state.HostHeld,
	state.HostCleanupPending, unknown, state.HostReady,
}

func healthBadge(health state.Result) badge {
	return badge{string(health), cmp.Or(map[state.Result]tone{
		state.HostFailed: bad, state.HostUnreachable: bad, state.HostUnhealthy: bad, working: busy,
		state.HostWaiting: warn, state.HostHeld: warn, state.HostCleanupPending: warn, state.HostReady: good,
	}[health], plain)}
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

func (f filter) passes(host Host) bool {
	if f.Role != "" && !slices.Contains(host.Roles, f.Role) || f.Health != "" && host.Result != f.Health {
		return false
	}
	for word := range strings.FieldsSeq(strings.ToLower(f.Words)) {
		has := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
		if !has(host.Name) && !has(host.Address) && !has(host.Version) && !slices.ContainsFunc(labelsOf(host), has) {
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
	Role         spec.Role
	Link         string
	Ready, Total int
	Shares       []share
}

// share is the hosts of a role that have one health, and their part of its bar.
type share struct {
	badge
	extent
	Count int
	Link  string
}

type hostRow struct {
	state.HostResult
	Health       badge
	Labels       []string
	Certificates age
}

type hostsView struct {
	filter
	Roles   []roleView
	Healths []state.Result
	Rows    []hostRow
	Total   int
	// Range says which rows these are. Previous and Next are empty at the ends.
	Range, Previous, Next string
}

// sinceObserved is what the running plan has done to hosts, since a long one would leave them as it found them.
func (n notes) sinceObserved() map[string]state.HostResult {
	news := map[string]state.HostResult{}
	for _, s := range n.steps[n.observed:] {
		switch {
		case news[s.Host].Result == state.HostFailed:
		case s.Status == state.StepFailed:
			news[s.Host] = state.HostResult{Result: state.HostFailed, Cause: s.says()}
		case s.Status == state.StepRunning:
			news[s.Host] = state.HostResult{Result: working, Cause: s.says()}
		case s.Status == state.StepDone && s.Action == string(op.ActionVerify) && news[s.Host].Result != working:
			news[s.Host] = state.HostResult{Result: state.HostReady}
		}
	}
	return news
}

// standing returns the hosts as they are at this moment, with the worst first.
func (n notes) standing() []Host {
	news := n.sinceObserved()
	hosts := slices.DeleteFunc(slices.Clone(n.hosts), func(host Host) bool { return host.Result == state.HostRemoved })
	for i := range hosts {
		switch host := &hosts[i]; {
		case news[host.Name].Result != "":
			host.Result, host.Cause = news[host.Name].Result, news[host.Name].Cause
		case host.Result == state.HostJoined, host.Result == state.HostChanged:
			host.Result = state.HostReady
		case !slices.Contains(healths, host.Result):
			host.Result = unknown
		}
	}
	role := func(host Host) int {
		return slices.IndexFunc(spec.Roles(), func(role spec.Role) bool { return slices.Contains(host.Roles, role) })
	}
	slices.SortFunc(hosts, func(a, b Host) int {
		return cmp.Or(slices.Index(healths, a.Result)-slices.Index(healths, b.Result), role(a)-role(b),
			strings.Compare(a.Name, b.Name))
	})
	return hosts
}

func (n notes) hostsView(f filter, now time.Time) hostsView {
	hosts := n.standing()
	view := hostsView{filter: f, Roles: rolesOf(hosts), Healths: healths, Total: len(hosts)}
	hosts = slices.DeleteFunc(hosts, func(host Host) bool { return !f.passes(host) })
	if len(hosts) == 0 {
		return view
	}
	pages := (len(hosts) + hostsPerPage - 1) / hostsPerPage
	number := min(max(f.Page, 1), pages)
	from, to := (number-1)*hostsPerPage, min(number*hostsPerPage, len(hosts))
	for _, host := range hosts[from:to] {
		view.Rows = append(view.Rows, hostRow{
			host.HostResult, healthBadge(host.Result), labelsOf(host),
			expiry(n.expiryMetrics.Certificates[host.Name], now, certificateMargin),
		})
	}
	view.Range = count(len(hosts), "host")
	if pages > 1 {
		view.Range = fmt.Sprintf("%d–%d of %s", from+1, to, view.Range)
	}
	f.Page = number - 1
	if number > 1 {
		view.Previous = f.link()
	}
	f.Page = number + 1
	if number < pages {
		view.Next = f.link()
	}
	return view
}

func rolesOf(hosts []Host) (views []roleView) {
	for _, role := range spec.Roles() {
		view, counts := roleView{Role: role, Link: filter{Role: role}.link()}, map[state.Result]int{}
		for _, host := range hosts {
			if slices.Contains(host.Roles, role) {
				counts[host.Result]++
				view.Total++
			}
		}
		before := 0
		// The worst are drawn last: one host in a thousand gets more than its share of the bar, and must lie on top.
		for _, health := range slices.Backward(healths) {
			if n := counts[health]; n > 0 {
				part := extentOf(float64(before), float64(n), float64(view.Total))
				view.Shares = append(view.Shares, share{
					healthBadge(health), part, n, filter{Role: role, Health: health}.link(),
				})
				before += n
			}
		}
		view.Ready = counts[state.HostReady]
		if view.Total > 0 {
			views = append(views, view)
		}
	}
	return views
}
