package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// guardPaused is the guard of a pass that a pause has refused.
const guardPaused = "paused"

func hasResult(hosts []state.HostResult, results ...state.Result) bool {
	return slices.ContainsFunc(hosts, func(host state.HostResult) bool { return slices.Contains(results, host.Result) })
}

// noteSteps keeps what ran. A step that was skipped is planned again, or shows as held.
func (p *pass) noteSteps(plan *diff.Plan, results []state.StepResult) {
	shown := slices.DeleteFunc(slices.Clone(plan.Steps), func(s *step.Step) bool { return s.Hidden() })
	for i, result := range results {
		if result.Started.IsZero() {
			continue
		}
		p.record.Steps = append(p.record.Steps, result)
		s := shown[i]
		p.runs[s.Key()]++
		saving, isSnapshot := s.Op.(*op.Snapshot)
		if isSnapshot && (result.Status == state.StepDone || p.asked.onlySnapshots() ||
			p.writer.Snapshot().Cluster.Paused != nil) {
			p.asked.snapshots = slices.DeleteFunc(p.asked.snapshots, func(name string) bool {
				return name == saving.Name
			})
		}
		if len(result.Left) > 0 {
			p.record.Held = append(p.record.Held, state.HeldWork{
				Work: result.Action, Reason: "check these by hand: " + strings.Join(result.Left, "; "),
				Kind: string(diff.Failed),
			})
		}
		if remove := op.RemovalIn(s.Op); remove != nil && remove.Final && result.Status == state.StepDone {
			p.gone = append(p.gone, s.Machine.Entry)
		}
		for _, hook := range result.Hooks {
			if hook.Error != "" && result.Status == state.StepDone {
				p.warn("%s: the %s hook %q: %s", result.Host, hook.Event, hook.Name, hook.Error)
			}
		}
	}
}

func (p *pass) warn(format string, args ...any) {
	p.record.Warnings = append(p.record.Warnings, fmt.Sprintf(format, args...))
}

// conclude fills in how the pass ended.
func (p *pass) conclude(err error) {
	record, current := &p.record, p.writer.Snapshot()
	record.CriticalPath, record.Finished = p.clock.path(), time.Now().UTC()
	record.Etcd = p.etcdStatus(current.Cluster)
	if p.decision.Last != nil {
		record.Commit = cmp.Or(record.Commit, p.decision.Last.Commit)
		record.Warnings = slices.Concat(p.decision.Last.Warnings(), p.earlierWarnings(current), record.Warnings)
		record.Hosts = p.table(current)
		for _, hold := range p.decision.Last.Held {
			record.Held = append(record.Held, state.HeldWork{
				Host: hold.Host, Work: hold.Work, Reason: hold.Reason, Kind: string(hold.Kind),
			})
		}
		p.keepToRequest()
		if p.admitted() {
			record.Warnings = append(record.Warnings,
				expiryWarnings(current, p.seen, p.keys, record.Finished, !p.interactive)...)
		}
	}
	if p.stopped() {
		if left := leftCordoned(p.seen.Nodes, record.Steps, current); len(left) > 0 {
			p.warn("this leaves %s cordoned, until a later pass has done the work there", phrase.Names(left))
		}
	}
	err = errors.Join(append([]error{p.trouble, p.stoppedAdoption, err}, p.asked.declined...)...)
	refuse := func(guard, message string) {
		record.Refusals, err = append(record.Refusals, state.Refusal{Guard: guard, Message: message}), nil
	}
	overtaken, fenced := errors.AsType[*executor.OvertakenError](err)
	switch pause := current.Cluster.Paused; {
	case fenced:
		refusal := fence.Overtaken(current.Fence.Epoch, overtaken.Host, overtaken.Held)
		refuse(refusal.Guard, refusal.Message)
	case p.decision.Last != nil && p.decision.Last.Fenced:
		// Whatever else is wrong may be so only for this copy.
		err = nil
	case p.stopped() && pause == nil:
		record.Outcome = state.Interrupted
		record.Error = "the pass was stopped at a safe point, and the next one goes on from there"
		return
	case errors.Is(err, state.ErrDamaged):
		refuse("state-missing", err.Error())
	case errors.Is(err, git.ErrSignature):
		refuse("signature", err.Error())
	case errors.Is(err, errPaused), err == nil && pause != nil && !p.asked.destroy && !p.savedSnapshot():
		advice := "Run `keelson resume`."
		if current.Cluster.Phase == state.Destroyed {
			advice += " The next pass then creates an empty cluster: stop the loop first to restore a snapshot."
		}
		refuse(guardPaused, fmt.Sprintf(
			"The cluster has been paused since %s (%s), so nothing is changed or repaired. %s",
			pause.Since.Format(time.RFC3339), cmp.Or(pause.Reason, "no reason was given"), advice))
	case errors.Is(err, errRecovered), err == nil && current.Recovered() && p.target == nil && !p.asked.destroy &&
		!p.savedSnapshot():
		refuse("state-missing", errRecovered.Error())
	}
	switch invalid := (*bundle.InvalidError)(nil); {
	case errors.As(err, &invalid):
		record.Outcome, record.Error = state.Invalid, err.Error()
	case err != nil:
		record.Outcome, record.Error = state.Failed, err.Error()
	case len(record.Refusals) > 0:
		record.Outcome = state.Refused
	default:
		record.Outcome, record.Error = p.judge(current.Cluster)
		i := slices.IndexFunc(record.Held, func(held state.HeldWork) bool { return held.Kind == string(diff.Deferred) })
		if i >= 0 && (record.Outcome == state.Applied || record.Outcome == state.Unchanged) {
			record.Outcome = state.Refused
			refuse("maintenance-window", "Work that disturbs running hosts waits: "+record.Held[i].Reason+
				". To have it done now, commit a wider window.")
		}
		if (p.leftUndone(current) || p.suspended()) &&
			(record.Outcome == state.Applied || record.Outcome == state.Unchanged) {
			record.Outcome = state.Partial
		}
		if p.leftUndone(current) {
			p.warn("the request stands, and later passes go on with it; `keelson cancel %s` withdraws it",
				p.asked.sole.ID)
		}
	}
}

// savedSnapshot reports whether saving snapshots is all that the pass was asked for.
func (p *pass) savedSnapshot() bool {
	return slices.ContainsFunc(p.asked.pending, func(request state.Request) bool {
		return request.Kind == state.RequestSnapshot
	}) &&
		(p.asked.onlySnapshots() || p.writer.Snapshot().Cluster.Paused != nil)
}

// judge rates a pass that ran to its end.
func (p *pass) judge(cluster state.Cluster) (state.Outcome, string) {
	if p.savedSnapshot() {
		return p.judgeSnapshots()
	}
	var unfinished []string
	said := map[string]bool{}
	for _, held := range p.record.Held {
		if kind := diff.HoldKind(held.Kind); kind == diff.Failed || kind == diff.Waiting {
			if !said[held.Reason] {
				unfinished = append(unfinished, strings.TrimSpace(held.Work+" "+held.Host)+": "+held.Reason)
			}
			said[held.Reason] = true
		}
	}
	unhealthy := len(unfinished) > 0 || hasResult(p.record.Hosts, state.HostFailed, state.HostUnreachable,
		state.HostUnhealthy, state.HostUnknown, state.HostWaiting)
	switch {
	case p.asked.destroy && !cluster.Phase.Exists() && destroyIsPartial(cluster):
		return state.Partial, ""
	case p.asked.destroy && !cluster.Phase.Exists(), cluster.Phase == state.Destroyed, p.gaveBack(cluster):
		return state.Applied, ""
	case p.decision.Last == nil:
		return state.Failed, "there is no cluster and no commit; name a repository with --repo"
	case cluster.Phase != state.Running:
		return state.Failed, fmt.Sprintf("the cluster is still %s, and cannot go on:\n%s",
			cmp.Or(cluster.Phase, "to be created"), strings.Join(unfinished, "\n"))
	case whyDown(p.seen) != "":
		return state.Failed, whyDown(p.seen)
	case unhealthy:
		return state.Partial, ""
	case len(p.record.Steps) > 0 || p.changed:
		return state.Applied, ""
	}
	return state.Unchanged, ""
}

func (p *pass) judgeSnapshots() (state.Outcome, string) {
	for _, result := range p.record.Steps {
		if result.Error != "" {
			return state.Failed, result.Error
		}
	}
	for _, held := range p.record.Held {
		if slices.Contains(p.asked.snapshots, strings.TrimPrefix(held.Work, "snapshot ")) {
			return state.Failed, held.Work + ": " + held.Reason
		}
	}
	if len(p.asked.snapshots) > 0 {
		return state.Failed, "no snapshot can be taken while the cluster is being restored"
	}
	p.record.Held = slices.DeleteFunc(p.record.Held, func(held state.HeldWork) bool { return held.Work != uploadWork })
	if len(p.record.Held) > 0 {
		return state.Partial, ""
	}
	return state.Applied, ""
}

// table adds to how hosts stand what the pass did to them.
func (p *pass) table(current *state.State) []state.HostResult {
	did, failures := map[string]state.Result{}, map[string]string{}
	for _, result := range p.record.Steps {
		switch {
		case result.Status == state.StepFailed && failures[result.Host] == "":
			failures[result.Host] = result.Error
		case result.Status != state.StepDone:
		case result.Action == string(op.ActionVerify):
			did[result.Host] = state.HostJoined
		case did[result.Host] == "":
			did[result.Host] = state.HostChanged
		}
	}
	var table []state.HostResult
	listed := map[string]bool{}
	for _, host := range p.decision.Last.Hosts {
		switch {
		case host.Result == state.HostReady && did[host.Name] != "":
			host.Result = did[host.Name]
		case current.Cluster.Phase.Exists() || host.Result == state.HostCleanupPending:
		case p.asked.destroy || current.Cluster.Phase == state.Destroyed:
			continue
		case failures[host.Name] != "":
			host.Result, host.Cause = state.HostFailed, failures[host.Name]
		}
		table, listed[host.Name] = append(table, host), true
	}
	for _, entry := range p.gone {
		if !listed[entry.Name] {
			table = append(table, state.HostResult{
				Name: entry.Name, Address: entry.Address, Roles: entry.Roles, Result: state.HostRemoved,
			})
			listed[entry.Name] = true
		}
	}
	slices.SortStableFunc(table, func(a, b state.HostResult) int { return strings.Compare(a.Name, b.Name) })
	return table
}

// Repeats reports whether a pass has nothing to say that the one before did not.
func Repeats(pass state.Pass, before *state.Pass) bool {
	isNew := func(warning string) bool { return !slices.Contains(before.Warnings, warning) }
	if before == nil || len(pass.Steps)+len(pass.Requests)+len(pass.Dropped)+len(pass.Asked) > 0 ||
		slices.ContainsFunc(pass.Warnings, isNew) {
		return false
	}
	sameCommit := pass.Commit == before.Commit || pass.Content() == before.Content()
	if pass.Outcome == state.Unchanged && before.Outcome == state.Applied {
		return sameCommit
	}
	standing := func(of state.Pass) (results []state.Result) {
		for _, host := range of.Hosts {
			if host.Cause != "" {
				results = append(results, state.Result(host.Name)+host.Result)
			}
		}
		return results
	}
	return pass.Outcome == before.Outcome && sameCommit && errorKey(pass) == errorKey(*before) &&
		slices.EqualFunc(pass.Refusals, before.Refusals, sameRefusal) &&
		reflect.DeepEqual(standing(pass), standing(*before))
}

func sameRefusal(a, b state.Refusal) bool {
	a.Message, b.Message = WithoutLocalPorts(a.Message), WithoutLocalPorts(b.Message)
	return a == b
}

// WithoutLocalPorts takes out of an error our end of each connection, which differs from one try to the next.
func WithoutLocalPorts(text string) string { return localPort.ReplaceAllString(text, "->") }
