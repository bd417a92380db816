package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/spec"
)

// Pass is an entry of the history.
type Pass struct {
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	Commit   string    `json:"commit,omitempty"`
	// Author and Subject are the commit's. Digest is the same for commits that say the same of the cluster.
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// ApprovedBy is who approved the plan, where a guard asked for that.
	ApprovedBy string `json:"approvedBy,omitempty"`
	// Asked are the requests that this pass took up, other than approvals.
	Asked []Request `json:"asked,omitempty"`
	// Plan is the ID of the pass's first plan.
	Plan     string       `json:"plan,omitempty"`
	Outcome  Outcome      `json:"outcome"`
	Error    string       `json:"error,omitempty"`
	Created  bool         `json:"created,omitempty"`
	Refusals []Refusal    `json:"refusals,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	Steps    []StepResult `json:"steps,omitempty"`
	Hosts    []HostResult `json:"hosts,omitempty"`
	// Etcd is nil unless the pass observed a running cluster.
	Etcd *EtcdStatus `json:"etcd,omitempty"`
	// Outage is set when the repository gave no commit. Commit is then the accepted one.
	Outage bool `json:"outage,omitempty"`
	// Held is the work that was due and was not done.
	Held []HeldWork `json:"held,omitempty"`
	// Requests are the IDs of the requests that this pass finished or gave up.
	Requests []string `json:"requests,omitempty"`
	// Dropped are the IDs of requests that were cancelled, or whose command had ended.
	Dropped []string `json:"dropped,omitempty"`
	// CriticalPath is the chain of work that decided how long the pass took.
	CriticalPath []Span `json:"criticalPath,omitempty"`

	// The rest says how things stand, and so is kept only with the last pass.

	// Health is the latest observation, which may be that of an earlier pass.
	Health *Health `json:"health,omitempty"`
	// Rollout is nil unless hosts are left to do.
	Rollout *Rollout `json:"rollout,omitempty"`
	// NextBy is when the loop begins its next pass at the latest. It is zero for a single run.
	NextBy time.Time `json:"nextBy,omitzero"`
}

// Span is a stretch of a pass's time.
type Span struct {
	Stage Stage `json:"stage"`
	// Step names the step, in the stage that executes them.
	Step    string    `json:"step,omitempty"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
}

// End is when the span was over.
func (s Span) End() time.Time { return s.Started.Add(time.Duration(s.Seconds * float64(time.Second))) }

// Stage is a part of a pass.
type Stage string

// The stages.
const (
	StageLoad    Stage = "load"
	StageFetch   Stage = "fetch"
	StageObserve Stage = "observe"
	StagePlan    Stage = "plan"
	StageRecord  Stage = "record"
	StageExecute Stage = "execute"
	// StageSettle is time given to services that are not healthy yet.
	StageSettle Stage = "settle"
)

// Outcome is how a pass ended.
type Outcome string

// The outcomes.
const (
	Unchanged   Outcome = "unchanged"
	Applied     Outcome = "applied"
	Partial     Outcome = "partial"
	Refused     Outcome = "refused"
	Invalid     Outcome = "invalid"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Refusal is a guard's objection.
type Refusal struct {
	Guard      string `json:"guard"`
	Message    string `json:"message"`
	Approvable bool   `json:"approvable"`
}

// HeldWork is work that waits, and why.
type HeldWork struct {
	Host   string `json:"host,omitempty"`
	Work   string `json:"work"`
	Reason string `json:"reason"`
	Kind   string `json:"kind"`
}

// StepResult is how a step ended.
type StepResult struct {
	Action  string       `json:"action"`
	Host    string       `json:"host,omitempty"`
	Role    spec.Role    `json:"role,omitempty"`
	Reason  string       `json:"reason"`
	Status  StepStatus   `json:"status"`
	Error   string       `json:"error,omitempty"`
	Started time.Time    `json:"started,omitzero"`
	Seconds float64      `json:"seconds"`
	Hooks   []HookResult `json:"hooks,omitempty"`
	// Saved says where a snapshot is: its file first, as MACHINE:PATH, and then each copy.
	Saved []string `json:"saved,omitempty"`
	// Left lists what a step that is done could not do, and no later pass will.
	Left []string `json:"left,omitempty"`
	// Wait is set only in reports of a step that runs.
	Wait *Wait `json:"-"`
}

// StepStatus is where a step stands.
type StepStatus string

// The step statuses.
const (
	StepRunning StepStatus = "running"
	StepDone    StepStatus = "done"
	StepFailed  StepStatus = "failed"
	StepSkipped StepStatus = "skipped"
)

// HookResult is how a hook ended. Output is the end of what it printed, which is stored among the secrets.
type HookResult struct {
	Name   string     `json:"name"`
	Event  spec.Event `json:"event"`
	Error  string     `json:"error,omitempty"`
	Output string     `json:"output,omitempty"`
}

// HostResult is a row of the table that ends a pass.
type HostResult struct {
	Name    string      `json:"name"`
	Address string      `json:"address"`
	Roles   []spec.Role `json:"roles"`
	Version string      `json:"version,omitempty"`
	Result  Result      `json:"result"`
	Cause   string      `json:"cause,omitempty"`
}

// Result is what became of a host.
type Result string

// The results.
const (
	HostReady          Result = "ready"
	HostJoined         Result = "joined"
	HostChanged        Result = "changed"
	HostStaged         Result = "staged"
	HostRemoved        Result = "removed"
	HostCleanupPending Result = "clean-up owed"
	HostHeld           Result = "held"
	HostWaiting        Result = "waiting"
	HostUnhealthy      Result = "unhealthy"
	// HostUnknown is a host that answers over SSH, and whose health could not be checked.
	HostUnknown     Result = "unknown"
	HostUnreachable Result = "unreachable"
	HostFailed      Result = "failed"
)

// InOutage reports whether the pass failed for want of the repository, which the first line of its error then tells of.
func (p Pass) InOutage() bool { return p.Outage && p.Outcome == Failed }

// ForHistory leaves out what is kept only with the last pass.
func (p Pass) ForHistory() Pass {
	p.Health, p.Rollout, p.NextBy = nil, nil, time.Time{}
	return p
}

// WithoutHookOutput copies a pass for those who may not read the secrets.
func (p Pass) WithoutHookOutput() Pass {
	cutQuotedOutput(&p.Error)
	p.Steps = edited(p.Steps, func(step *StepResult) { *step = step.WithoutHookOutput() })
	p.Hosts = edited(p.Hosts, func(host *HostResult) { cutQuotedOutput(&host.Cause) })
	p.Held = edited(p.Held, func(held *HeldWork) { cutQuotedOutput(&held.Reason) })
	p.Refusals = edited(p.Refusals, func(refusal *Refusal) { cutQuotedOutput(&refusal.Message) })
	p.Warnings = edited(p.Warnings, cutQuotedOutput)
	return p
}

// WithoutHookOutput copies a step's result for those who may not read the secrets.
func (r StepResult) WithoutHookOutput() StepResult {
	cutQuotedOutput(&r.Error)
	cutQuotedOutput(&r.Reason)
	r.Hooks = edited(r.Hooks, func(hook *HookResult) { hook.Output = "" })
	return r
}

// cutQuotedOutput is for passes and failures in the formats before 3, whose errors quote a hook.
func cutQuotedOutput(text *string) { *text, _, _ = strings.Cut(*text, ". Its output ends:\n") }

// edited leaves the list that it is given as it is.
func edited[T any](list []T, edit func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		edit(&list[i])
	}
	return list
}

// Content tells apart the commits that differ in what they say of the cluster.
func (p Pass) Content() string {
	// An invalid commit has no digest, and its error says what is wrong with it.
	if p.Digest == "" && p.Outcome == Invalid {
		return string(Invalid)
	}
	return cmp.Or(p.Digest, p.Commit)
}

// GuardAfter refuses a commit only until the cluster that comes before has completed it.
const GuardAfter = "after"

// Succeeded reports whether the pass left nothing wrong.
func (p Pass) Succeeded() bool { return p.Outcome == Applied || p.Outcome == Unchanged }

// OnlyServedRequests reports whether the pass did what was asked, and read no commit.
func (p Pass) OnlyServedRequests() bool {
	return len(p.Requests) > 0 && p.Digest == "" && p.Succeeded()
}
