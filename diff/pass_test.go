package diff_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

var testKeys = sync.OnceValue(func() *pki.Keys {
	keys, err := pki.New("c1", epoch)
	if err != nil {
		panic(err)
	}
	return keys
})

// cluster is Keelson at work on a world.
type cluster struct {
	*world
	// compute is plan, unless a test steps in.
	compute func(diff.Input) *diff.Plan
	render  diff.Render
	state   *state.State
	keys    *pki.Keys
	now     time.Time
	commits map[string]*bundle.Bundle
	// planned is the commit of the plan that is running.
	planned *bundle.Bundle
	// basis is what that plan was made from.
	basis diff.Input
	// stale is set once a fault has come between a plan and its steps.
	stale bool
	fate  fate
	// cut says whether a step ends at a point halfway through.
	cut func() bool
	// seen holds the machines of the last observation.
	seen fence.Machines
	// issued holds the nonces of the state's epochs, and nonces counts those of all its copies.
	issued map[string]bool
	nonces int
	// midPass, if set, is called before each step.
	midPass func()
	// log is nil where nobody reads it.
	log func(line string)
}

// fate decides what a pass cannot.
type fate interface {
	// pick chooses among the steps that are ready.
	pick(ready int) int
	// before may change the world, and says how the step is to end.
	before(*step.Step) ending
}

type ending int

const (
	succeeds ending = iota
	fails
	failsHalfway
	killedBefore
	killedHalfway
	killedAfter
)

var errKilled = errors.New("killed")

func newCluster(f fate) *cluster {
	c := &cluster{
		world: newWorld(), keys: testKeys(), now: epoch, fate: f, render: (*component.Layout).Render,
		state: &state.State{Hosts: map[string]state.Host{}}, commits: map[string]*bundle.Bundle{},
		issued: map[string]bool{},
	}
	c.compute = c.plan
	return c
}

func (c *cluster) plan(in diff.Input) *diff.Plan { return diff.ComputeWith(in, c.render, "") }

// input completes the flags of a pass with all that is known now.
func (c *cluster) input(in diff.Input) diff.Input {
	c.commits[in.Target.Digest] = in.Target
	for _, host := range in.Target.Spec.Hosts {
		c.at(host.Address)
	}
	if cluster := c.state.Cluster; !cluster.Phase.Exists() && cluster.ID == c.keys.ClusterID {
		fresh := *c.keys
		count, _ := strconv.Atoi(cluster.ID[1:])
		fresh.ClusterID = "c" + strconv.Itoa(count+1)
		c.keys, c.addonModel = &fresh, newAddonModel()
		if cluster.Phase != state.Returned {
			c.members = nil
			clear(c.nodes)
		}
	}
	in.State, in.Keys, in.Seen, in.Now = c.state, c.keys, c.look(in.Target.Spec), c.now
	if in.Began.IsZero() {
		in.Began = c.now
	}
	return in
}

// pass plans and runs until nothing is left, and returns the target's last plan.
func (c *cluster) pass(flags diff.Input) (*diff.Plan, error) {
	last, err := c.work(flags)
	if err == nil && !last.Fenced {
		c.advanceEpoch(true)
	}
	return last, err
}

func (c *cluster) work(flags diff.Input) (*diff.Plan, error) {
	flags.Began = c.now
	for range 25 {
		in := c.input(flags)
		decision, err := diff.DecideWith(c.situation(in), c.compute)
		if err == nil {
			err = c.judgeFence(decision.Proposed)
		}
		if err != nil {
			return nil, err
		}
		last, plan := decision.Proposed, decision.Run
		if plan == nil {
			return last, nil
		}
		if plan.Problem != "" {
			return last, nil
		}
		phase := c.state.Cluster.Phase
		c.basis = in
		c.basis.State = new(*in.State)
		c.basis.State.Hosts = maps.Clone(in.State.Hosts)
		c.state.Apply(plan.Intent)
		if err := c.state.CheckMeaning(); err != nil {
			return nil, fmt.Errorf("a true state is taken for a damaged one: %w", err)
		}
		if len(plan.Steps) == 0 && c.state.Cluster.Phase == phase {
			return last, nil
		}
		c.planned = decision.Goal
		c.stale = false
		flags.Retry = false
		flags.Snapshots = nil
		if len(plan.Steps) > 0 {
			c.advanceEpoch(false)
		}
		if err := c.run(plan.Steps); err != nil {
			return last, cmp.Or(c.state.CheckMeaning(), err)
		}
		if c.state.Cluster.Phase == state.Returned {
			return last, c.state.CheckMeaning()
		}
	}
	return nil, breach("the pass does not end")
}

// situation has the input's target as the followed commit, unless the pass is only to repair.
func (c *cluster) situation(in diff.Input) diff.Situation {
	situation := diff.Situation{Input: in}
	if !in.RepairOnly {
		situation.Followed.Bundle = in.Target
	}
	if accepted := c.state.Accepted; accepted != nil {
		situation.Accepted.Bundle = c.commits[accepted.Digest]
	}
	return situation
}

// run takes the steps in any order that their needs allow.
func (c *cluster) run(steps []*step.Step) error {
	done, waiting := map[*step.Step]bool{}, slices.Clone(steps)
	for {
		ready := slices.DeleteFunc(slices.Clone(waiting), func(s *step.Step) bool {
			return slices.ContainsFunc(s.Needs, func(need *step.Step) bool { return !done[need] })
		})
		if len(ready) == 0 {
			return nil
		}
		if err := c.oneAtATime(ready); err != nil {
			return err
		}
		s := ready[c.fate.pick(len(ready))]
		if err := c.keepsLimits(s, ready); err != nil {
			return fmt.Errorf("%s (%s): %w", s, s.Reason, err)
		}
		waiting = slices.DeleteFunc(waiting, func(other *step.Step) bool { return other == s })
		var err error
		if done[s], err = c.runStep(s); err != nil {
			return err
		}
	}
}

// oneAtATime judges steps that could run side by side: the model itself takes them in turn.
func (c *cluster) oneAtATime(ready []*step.Step) error {
	if c.stale || c.state.Cluster.Phase != state.Running || c.state.Cluster.Restore != nil {
		return nil
	}
	risky := slices.DeleteFunc(slices.Clone(ready), func(s *step.Step) bool {
		isMember := func() bool { return c.memberOn(c.at(s.Machine.Entry.Address)) != nil }
		restartsMember := func(o *op.Configure) bool {
			return s.Role == spec.RoleEtcd && slices.Contains(o.Components, component.Etcd) && isMember()
		}
		switch o := s.Op.(type) {
		case *op.Add, *op.Remove:
			return s.Role != spec.RoleEtcd
		case *op.Configure:
			return !restartsMember(o)
		case *op.Upgrade:
			return !restartsMember(&o.Configure)
		case *op.Reboot, *op.Swap, *op.GiveBack:
			return !isMember()
		}
		return true
	})
	if len(risky) > 1 && c.quorate() {
		return breach(fmt.Sprintf("%v can run at the same time", risky))
	}
	return nil
}

func (c *cluster) runStep(s *step.Step) (ok bool, fatal error) {
	if c.midPass != nil {
		c.midPass()
	}
	end := succeeds
	if !s.Hidden() {
		end = c.fate.before(s)
	}
	c.now = c.now.Add(time.Second)
	c.state.Apply(s.Begin(c.state))
	if s.Action() == "remove" && c.mayRemove(s, c.at(s.Machine.Entry.Address)) == nil {
		delete(c.at(s.Machine.Entry.Address).joined, s.Role)
	}
	c.cut = func() bool { return (end == failsHalfway || end == killedHalfway) && c.fate.pick(2) == 0 }
	err := errCut
	if end != fails && end != killedBefore {
		err = c.act(s)
	}
	// The planner answers for what it saw. After a fault, the executor's fresh check fails the step.
	if errors.As(err, new(breach)) && !c.stale {
		return false, fmt.Errorf("%s (%s): %w", s, s.Reason, err)
	}
	switch {
	case end >= killedBefore:
		c.logf("%s: KILLED", s)
		return false, errKilled
	case errors.Is(err, errOutdated):
		c.logf("%s: finds more than was planned for", s)
		return false, nil
	case err != nil:
		c.logf("%s: FAILED: %v", s, err)
		if step.Is[*op.Drain](s) {
			c.uncordon(s.Host)
		}
		c.state.Apply(s.Fail(c.state, fmt.Sprintf("%s: %v", s, err), c.now))
		return false, nil
	case step.Is[*op.Verify](s):
		for _, role := range s.Roles {
			c.at(s.Machine.Entry.Address).joined[role] = true
		}
	}
	if !s.Hidden() && c.log != nil {
		c.log(describe(s))
	}
	c.state.Apply(s.Done(c.state, c.now))
	return true, nil
}

func (c *cluster) logf(format string, args ...any) {
	if c.log != nil {
		c.log(fmt.Sprintf(format, args...))
	}
}

func (c *cluster) requestReboot(name string) {
	if record := c.state.Hosts[name]; record.Claimed {
		record.Reboot = true
		c.state.Hosts[name] = record
	}
}

func (c *cluster) requestRestore() {
	c.state.Cluster.Restore = &state.Restore{Snapshot: "nightly", Token: "t" + strconv.FormatInt(c.now.Unix(), 10)}
	if c.state.Cluster.Phase == state.Running {
		restore := c.state.Cluster.Restore
		restore.Request = "r1"
		restore.Cancellable = true
		restore.Previous = c.state.Accepted
	}
}

func describe(s *step.Step) string {
	text := s.String() + ": " + s.Reason
	for _, hook := range s.Hooks(slices.Concat(s.Pre, s.Post)) {
		text += fmt.Sprintf(" [%s hook %s]", hook.When, hook.Name)
	}
	for _, object := range s.Objects {
		if object.Note != "" {
			text += fmt.Sprintf(" [%s %s: %s]", object.Sign, object.ObjectID, object.Note)
		}
	}
	return text
}

// outcome is all that a plan says beside its steps.
func outcome(plan *diff.Plan) (lines []string) {
	for _, refusal := range plan.Refusals {
		kind := "REFUSED"
		if refusal.Approvable {
			kind = "NEEDS APPROVAL"
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", kind, refusal.Guard, refusal.Message))
	}
	if plan.Problem != "" {
		lines = append(lines, "PROBLEM: "+plan.Problem)
	}
	for _, hold := range plan.Held {
		work := hold.Work
		if hold.Host != "" {
			work += " on " + hold.Host
		}
		lines = append(lines, fmt.Sprintf("HELD (%s) %s: %s", hold.Kind, work, hold.Reason))
	}
	for _, warning := range plan.Warnings() {
		lines = append(lines, "WARNING: "+warning)
	}
	return lines
}
