// Package page is the status page. The loop posts what it learns on a Board, and requests are
// answered from that alone: the page must reach no host, repository or state, and change nothing.
package page

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// HistoryLength is how many passes the page lists.
const HistoryLength = 20

// Cluster is what the state says of the whole.
type Cluster struct {
	Name string
	// Wanted are the versions of the accepted commit.
	Wanted state.Versions
	Phase  state.Phase
	Paused bool
	// Adoption has the lines that describe one, while it lasts.
	Adoption []string
	// Accepted and Completed are commits, as in the state.
	Accepted, Completed string
}

// Host is a host as the last plan had it. Its result is empty when there has been none.
type Host struct {
	state.HostResult
	Labels map[string]string
}

// Expiries are the times that run out.
type Expiries struct {
	// Certificates has the first expiry on each host, and Authorities that of each CA.
	Certificates, Authorities map[string]time.Time
	Snapshot                  time.Time
	Scheduled                 bool
}

// stages are those that the page names, in their order.
var stages = []state.Stage{state.StageFetch, state.StageObserve, state.StagePlan, state.StageExecute}

// Board is safe for concurrent use, and its zero value is ready. It keeps what it is given, which must
// hold no secret and must not be modified afterwards. Readers lock it only to copy it, so none holds up a pass.
type Board struct {
	mu sync.Mutex
	notes
	// places finds a step among the running pass's.
	places map[stepKey]int
	// follow is nil between passes.
	follow func() state.Progress
}

// notes are replaced and never modified, but for the steps.
type notes struct {
	cluster  Cluster
	hosts    []Host
	health   *state.Health
	rollout  *state.Rollout
	expiries Expiries
	head     string
	commits  map[string]git.Description

	// stage is empty between passes.
	stage   state.Stage
	started time.Time
	steps   []progress
	planned int
	live    state.Progress
	// observed is how many of the steps the hosts' results take account of.
	observed int

	// last is nil until a pass has ended, and refused has the steps that its refusals hold back.
	last    *state.Pass
	refused []state.StepResult
	// history has the newest first.
	history []state.Pass
}

// progress is a step with what it waits for.
type progress struct {
	state.StepResult
	detail string
}

type stepKey struct {
	action, host, reason string
	role                 spec.Role
	started              time.Time
}

func (b *Board) edit(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *Board) read() (copied notes) {
	var follow func() state.Progress
	b.edit(func() {
		copied, follow = b.notes, b.follow
		copied.steps = slices.Clone(b.steps)
	})
	if follow != nil {
		copied.live = follow()
		copied.health, copied.rollout = cmp.Or(copied.live.Health, copied.health), copied.live.Rollout
	}
	return copied
}

// Follow says where the running pass keeps its progress, and the health that it has observed.
func (b *Board) Follow(progress func() state.Progress) { b.edit(func() { b.follow = progress }) }

// SetHealth replaces the observation, and the unfinished rollout. Both may be nil.
func (b *Board) SetHealth(health *state.Health, rollout *state.Rollout) {
	b.edit(func() { b.health, b.rollout = health, rollout })
}

// SetCluster replaces the cluster and its hosts.
func (b *Board) SetCluster(cluster Cluster, hosts []Host) {
	b.edit(func() { b.cluster, b.hosts, b.observed = cluster, hosts, len(b.steps) })
}

// SetExpiries replaces the times that run out.
func (b *Board) SetExpiries(expiries Expiries) {
	b.edit(func() { b.expiries = expiries })
}

// SetHead names the commit that the ref points at. Its message is kept for as long as the page mentions it.
func (b *Board) SetHead(head git.Description) {
	b.edit(func() {
		kept := map[string]git.Description{}
		maps.Copy(kept, b.commits)
		maps.DeleteFunc(kept, func(hash string, _ git.Description) bool {
			return hash != b.cluster.Accepted && hash != b.cluster.Completed &&
				!slices.ContainsFunc(b.history, func(pass state.Pass) bool { return pass.Commit == hash })
		})
		kept[head.Hash] = head
		b.head, b.commits = head.Hash, kept
	})
}

// Begin starts a pass.
func (b *Board) Begin(now time.Time) {
	b.edit(func() { b.stage, b.started, b.planned, b.places = state.StageFetch, now, 0, map[stepKey]int{} })
}

// Enter moves the running pass to a stage. One that the page does not name counts as part of the one before.
func (b *Board) Enter(stage state.Stage) {
	if slices.Contains(stages, stage) {
		b.edit(func() { b.stage = stage })
	}
}

// Expect says how many more steps the running pass means to take.
func (b *Board) Expect(steps int) { b.edit(func() { b.planned = len(b.steps) + steps }) }

// Step notes that a step of the running pass has started, waits for something, or has ended.
func (b *Board) Step(result state.StepResult, detail string) {
	key := stepKey{result.Action, result.Host, result.Reason, result.Role, result.Started}
	b.edit(func() {
		if i, known := b.places[key]; known {
			b.steps[i] = progress{result, detail}
			return
		}
		b.places[key], b.steps = len(b.steps), append(b.steps, progress{result, detail})
	})
}

// End closes the running pass. refused has the steps of the plan that it refused, if it did.
func (b *Board) End(pass state.Pass, refused []state.StepResult) {
	b.edit(func() {
		b.stage, b.steps, b.observed, b.follow = "", nil, 0, nil
		b.last, b.refused = &pass, refused
	})
}

// Record adds a pass to the history.
func (b *Board) Record(pass state.Pass) {
	b.edit(func() {
		b.history = slices.Concat([]state.Pass{pass}, b.history[:min(len(b.history), HistoryLength-1)])
	})
}
