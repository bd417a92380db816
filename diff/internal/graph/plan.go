package graph

import (
	"time"

	"keelson.dev/keelson/diff/internal/impact"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/compare"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// Plan is what to do, or why not.
type Plan struct {
	ID     string
	Commit string
	// Steps stand in an order in which they could run.
	Steps []*step.Step
	// Refusals forbid the whole plan.
	Refusals []state.Refusal
	// Fenced is set when the refusals forbid repairs too, and any write to a host.
	Fenced bool
	// Problem says why the cluster can be neither created nor restored.
	Problem string
	// Held is work that is due and is not in the plan.
	Held    []Hold
	Notices []Notice
	// PodsWanted names the Nodes that are due to be drained, and whose pods were not observed.
	// A plan that is to run must be made again with those.
	PodsWanted []string
	// DependentsWanted is the same for the objects that are due to be deleted, and what would go with them.
	DependentsWanted []state.ObjectID
	// WakeAt is when work that is deferred can be done, if any is.
	WakeAt time.Time
	// Requests are those that a pass would act on. The planner leaves them to its caller.
	Requests []state.Request
	// Intent must be on disk before the first step.
	Intent state.Change
	// Hosts says how each host stands before the plan.
	Hosts []state.HostResult

	// The rest is only in a preview.

	// Disturbed is what the steps and the held work would disturb.
	Disturbed []impact.Disturbance
	// Changes are what the commit says anew. The planner leaves them to Explain.
	Changes compare.Changes
	// Unplanned tells of work that a pass would do, and for which this plan can have no steps.
	Unplanned []string
}

// Hold is work that waits.
type Hold struct {
	Host   string        `json:"host,omitempty"`
	Work   string        `json:"work"`
	Reason string        `json:"reason"`
	Kind   obstacle.Kind `json:"kind"`
}

// Notice is a warning in a plan.
type Notice struct {
	Code NoticeCode
	// Host is set where the message is about one host, and does not name it.
	Host    string
	Message string
}

// NoticeCode says what a notice is about.
type NoticeCode string

// The codes.
const (
	NoticeFile      NoticeCode = "file"
	NoticePreflight NoticeCode = "preflight"
	NoticeEtcd      NoticeCode = "etcd"
	NoticeLeftover  NoticeCode = "leftover"
	NoticeStorage   NoticeCode = "storage"
	NoticeReboot    NoticeCode = "reboot"
	// NoticeUndo says that the plan ends the way back from an adoption.
	NoticeUndo NoticeCode = "undo"
	// NoticePass is for what the planner's caller adds.
	NoticePass NoticeCode = "pass"
)

func (n Notice) String() string {
	if n.Host == "" {
		return n.Message
	}
	return n.Host + ": " + n.Message
}

// Warn adds notices. The host may be empty.
func (p *Plan) Warn(code NoticeCode, host string, messages ...string) {
	for _, message := range messages {
		p.Notices = append(p.Notices, Notice{code, host, message})
	}
}

// Warnings are the notices as people read them.
func (p *Plan) Warnings() (warnings []string) {
	for _, notice := range p.Notices {
		warnings = append(warnings, notice.String())
	}
	return warnings
}
