package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Guards that refuse a pass before it has a plan.
const (
	guardPaused       = "paused"
	guardStateMissing = "state-missing"
)

var errStopped = errors.New("the pass was stopped at a safe point, and the next one goes on from there")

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
func (p *pass) conclude(failure error) {
	record, current := &p.record, p.writer.Snapshot()
	p.noteFindings(current)
	causes := []error{p.trouble, p.stoppedAdoption, failure, p.noteDeclined(current)}
	err := errors.Join(causes...)
	// No later pass goes on with a request that was given up, so its command must get this one's answer.
	givenUp := p.asked.sole != nil && len(p.asked.declined) > 0
	overtaken, fenced := errors.AsType[*executor.OvertakenError](err)
	switch refusal, refused := p.refusalFor(err, current); {
	case fenced:
		record.Refusals = append(record.Refusals, fence.Overtaken(current.Fence.Epoch, overtaken.Host, overtaken.Held))
		err = nil
	case p.decision.Last != nil && p.decision.Last.Fenced:
		// Whatever else is wrong may be so only for this copy.
		err = nil
	case p.stopped() && current.Cluster.Paused == nil && !givenUp:
		causes = slices.DeleteFunc(causes, func(cause error) bool { return errors.Is(cause, context.Canceled) })
		record.Outcome, record.Error = state.Interrupted, errors.Join(append(causes, errStopped)...).Error()
		return
	case refused:
		record.Refusals = append(record.Refusals, refusal)
		err = nil
	}

	switch {
	case errors.As(err, new(*bundle.InvalidError)):
		record.Outcome, record.Error = state.Invalid, err.Error()
	case err != nil:
		record.Outcome, record.Error = state.Failed, err.Error()
	case len(record.Refusals) > 0:
		record.Outcome = state.Refused
	default:
		record.Outcome, record.Error = p.judge(current.Cluster)
		p.noteUnfinished(current)
	}
}

// noteFindings adds to the record what the last observation and the last plan have found.
func (p *pass) noteFindings(current *state.State) {
	record, last := &p.record, p.decision.Last
	record.CriticalPath, record.Finished = p.clock.path(), time.Now().UTC()
	record.Etcd = p.etcdStatus(current.Cluster)
	if last == nil {
		return
	}
	record.Commit = cmp.Or(record.Commit, last.Commit)
	record.Warnings = slices.Concat(last.Warnings(), p.earlierWarnings(current), record.Warnings)
	record.Hosts = p.table(current)
	for _, hold := range last.Held {
		record.Held = append(record.Held, state.HeldWork{
			Host: hold.Host, Work: hold.Work, Reason: hold.Reason, Kind: string(hold.Kind),
		})
	}
	p.keepToRequest()
	if p.admitted() {
		record.Warnings = append(record.Warnings,
			expiryWarnings(current, p.seen, p.keys, record.Finished, !p.interactive)...)
	}
	if p.stopped() {
		if left := leftCordoned(p.seen.Nodes, record.Steps, current); len(left) > 0 {
			p.warn("this leaves %s cordoned, until a later pass has done the work there", phrase.Names(left))
		}
	}
}

// RefusalFor gives the refusal that an error stands for, in a pass or a plan: a damaged state, or a bad signature.
func RefusalFor(err error) (state.Refusal, bool) {
	switch {
	case errors.Is(err, state.ErrDamaged):
		return state.Refusal{Guard: guardStateMissing, Message: err.Error()}, true
	case errors.Is(err, git.ErrSignature):
		return state.Refusal{Guard: "signature", Message: err.Error()}, true
	}
	return state.Refusal{}, false
}

// refusalFor adds the refusals that come from the state, and from no plan. err may be nil.
func (p *pass) refusalFor(err error, current *state.State) (state.Refusal, bool) {
	if refusal, refused := RefusalFor(err); refused {
		return refusal, true
	}
	// Neither a pause nor a recovery stands in the way of a snapshot, or of a destroy that was taken.
	wouldChange := err == nil && !p.asked.destroy && !p.onlySavesSnapshots()
	switch pause := current.Cluster.Paused; {
	case pause != nil && (wouldChange || errors.Is(err, errPaused)):
		advice := "Run `keelson resume`."
		if current.Cluster.Phase == state.Destroyed {
			advice += " The next pass then creates an empty cluster: stop the loop first to restore a snapshot."
		}
		return state.Refusal{Guard: guardPaused, Message: fmt.Sprintf(
			"The cluster has been paused since %s (%s), so nothing is changed or repaired. %s",
			pause.Since.Format(time.RFC3339), cmp.Or(pause.Reason, "no reason was given"), advice)}, true
	case errors.Is(err, errRecovered), wouldChange && current.Recovered() && p.target == nil:
		return state.Refusal{Guard: guardStateMissing, Message: errRecovered.Error()}, true
	}
	return state.Refusal{}, false
}

// noteUnfinished keeps a pass from succeeding while work waits for a window, or a request's work is not all done.
func (p *pass) noteUnfinished(current *state.State) {
	record, undone := &p.record, p.leftUndone(current)
	i := slices.IndexFunc(record.Held, func(held state.HeldWork) bool { return held.Kind == string(diff.Deferred) })
	switch {
	case !record.Succeeded():
	case i >= 0:
		record.Outcome = state.Refused
		record.Refusals = append(record.Refusals, state.Refusal{
			Guard: "maintenance-window",
			Message: "Work that disturbs running hosts waits: " + record.Held[i].Reason +
				". To have it done now, commit a wider window.",
		})
	case undone || p.suspended():
		record.Outcome = state.Partial
	}
	if undone {
		p.warn("the request stands, and later passes go on with it; `keelson cancel %s` withdraws it", p.asked.sole.ID)
	}
}

// judge rates a pass that ran to its end.
func (p *pass) judge(cluster state.Cluster) (state.Outcome, string) {
	if p.onlySavesSnapshots() {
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
