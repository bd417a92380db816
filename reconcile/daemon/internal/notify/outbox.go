// Package notify tells people of failures, refusals and completions, once each, through a
// webhook in Slack's form. The webhook's URL is a secret, and no part of it leaves this package.
package notify

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

const (
	formatVersion = 1
	// maxUnsent bounds the outbox through a long outage of the receiver. The oldest messages go.
	maxUnsent = 20
)

// Outbox is what has been sent, and what waits. A pass like the one before leaves it as it is, so that it need not be
// stored again.
type Outbox struct {
	FormatVersion int `json:"formatVersion"`
	// Standing has the keys of the troubles that have been told and are not known to be over.
	Standing []string `json:"standing,omitempty"`
	// Commit and Work are those of the last completion that was told.
	Commit string `json:"commit,omitempty"`
	Work   string `json:"work,omitempty"`
	// Unsent has the messages that the receiver has yet to take, oldest first.
	Unsent []string `json:"unsent,omitempty"`
}

// ErrDamaged means that nothing of a stored outbox can be read, by any release.
var ErrDamaged = errors.New("the stored notifications are damaged")

// NewOutbox has told nothing.
func NewOutbox() Outbox { return Outbox{FormatVersion: formatVersion} }

// Load puts a stored outbox before what this one has gathered. It fails with ErrDamaged or versioned.ErrNewer.
func (o *Outbox) Load(data []byte) error {
	if err := versioned.Check("the list of notifications", data, formatVersion); err != nil {
		return err
	}
	var stored Outbox
	if json.Unmarshal(data, &stored) != nil || stored.FormatVersion != formatVersion {
		return ErrDamaged
	}
	o.Standing = slices.Compact(slices.Sorted(slices.Values(append(stored.Standing, o.Standing...))))
	o.Commit, o.Work = cmp.Or(o.Commit, stored.Commit), cmp.Or(o.Work, stored.Work)
	o.Unsent = append(stored.Unsent, o.Unsent...)
	return nil
}

// Encode is the stored form.
func (o Outbox) Encode() []byte {
	// Strings and numbers always encode.
	data, _ := json.Marshal(o)
	return data
}

// Report is a pass that has ended.
type Report struct {
	state.Pass
	// Cluster is the cluster's name, where one is known.
	Cluster string
	// Outage is set when the first line of Error says that the repository cannot be read.
	Outage bool
	// Notices are events that only this pass saw.
	Notices []string
}

// trouble is something that is wrong. Its key stays the same while only its wording changes.
type trouble struct{ key, text string }

const hostKey = "host "

var numbers = regexp.MustCompile(`\d+`)

func (r Report) troubles() (found []trouble) {
	failure := r.Error
	if r.Outage {
		var outage string
		outage, failure, _ = strings.Cut(failure, "\n")
		found = append(found, trouble{"repository", outage})
	}
	if failure != "" {
		// What follows a colon is the cause, whose words change from try to try.
		what, _, _ := strings.Cut(firstLine(failure), ": ")
		found = append(found, trouble{
			"failure " + r.Content() + " " + digest(numbers.ReplaceAllString(what, "")), failure,
		})
	}
	approvable := len(r.Refusals) > 0
	for _, refusal := range r.Refusals {
		key := "refusal " + refusal.Guard + " " + r.Content()
		switch refusal.Guard {
		case "paused":
			key = "paused"
		case state.GuardAfter:
			// That is how each commit goes, and the cluster before tells of its own trouble.
			approvable = approvable && len(r.Refusals) > 1
			continue
		}
		found = append(found, trouble{key, fmt.Sprintf("Refused (%s): %s", refusal.Guard, refusal.Message)})
		approvable = approvable && refusal.Approvable
	}
	if approvable {
		found = append(found, trouble{"approve " + r.Plan, "To go ahead, run `keelson approve " + r.Plan + "`."})
	}
	unhealthy := map[string]bool{}
	for _, host := range r.Hosts {
		if host.Result == state.HostFailed || host.Result == state.HostUnreachable ||
			host.Result == state.HostUnhealthy {
			unhealthy[host.Name] = true
			found = append(found, trouble{
				hostKey + host.Name, fmt.Sprintf("%s, %s: %s", host.Name, host.Result, firstLine(host.Cause)),
			})
		}
	}
	for _, held := range r.Held {
		if diff.HoldKind(held.Kind) == diff.Failed && !unhealthy[held.Host] {
			work := strings.TrimSpace(held.Work + " " + held.Host)
			found = append(found, trouble{"work " + work, work + ", failed: " + firstLine(held.Reason)})
		}
	}
	return found
}

// Add queues one message with all that is new in a pass, if anything is.
func (o *Outbox) Add(r Report) {
	lines := slices.Clone(r.Notices)
	if r.Outcome != state.Interrupted {
		lines = slices.Concat(o.completion(r), o.changes(r), lines)
	}
	if len(lines) > 0 {
		o.Unsent = append(o.Unsent, compose(r, lines))
		o.Unsent = o.Unsent[max(0, len(o.Unsent)-maxUnsent):]
	}
}

// changes lists the troubles that have begun, or says that all are over.
func (o *Outbox) changes(r Report) (lines []string) {
	var standing []string
	for _, t := range r.troubles() {
		standing = append(standing, t.key)
		if !slices.Contains(o.Standing, t.key) {
			lines = append(lines, t.text)
		}
	}
	for _, key := range o.Standing {
		// A pass knows nothing of hosts that it did not look at, nor of a commit that it could not read.
		ofHost := strings.HasPrefix(key, hostKey)
		if ofHost && len(r.Hosts) == 0 && !r.Succeeded() || !ofHost && r.Outage {
			standing = append(standing, key)
		}
	}
	if len(standing) == 0 && !r.Succeeded() {
		// Work still waits, so it is too soon to say.
		return nil
	}
	if len(o.Standing) > 0 && len(standing) == 0 {
		lines = append(lines, "What was reported before is over.")
	}
	slices.Sort(standing)
	o.Standing = slices.Compact(standing)
	return lines
}

// completion lists the work that a pass has done, unless it was told.
func (o *Outbox) completion(r Report) (lines []string) {
	var actions []string
	hosts := map[string][]string{}
	for _, step := range r.Steps {
		if step.Status != state.StepDone {
			continue
		}
		action := strings.TrimSpace(step.Action + " " + string(step.Role))
		if hosts[action] == nil {
			actions = append(actions, action)
		}
		hosts[action] = append(hosts[action], cmp.Or(step.Host, "cluster"))
	}
	for _, action := range actions {
		lines = append(lines,
			action+": "+strings.Join(slices.Compact(slices.Sorted(slices.Values(hosts[action]))), ", "))
	}
	// A repair that something undoes again and again is told once a day.
	work := digest(fmt.Sprint(r.Commit, r.Requests, r.Finished.Format(time.DateOnly),
		slices.Sorted(slices.Values(lines))))
	// Beside a failure, the steps that succeed are mostly those of each new try at it.
	partly := r.Outcome == state.Partial && (r.Commit != o.Commit || len(r.Requests) > 0)
	if len(lines) == 0 || work == o.Work || r.Outcome != state.Applied && !partly {
		return nil
	}
	o.Commit, o.Work = r.Commit, work
	return []string{"Done: " + strings.Join(lines, "; ")}
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
