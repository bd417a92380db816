package diff_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// live runs the history: a creation, commits and faults, and then calm.
func (h *history) live() error {
	h.calm = h.chance(80)
	if err := h.passAtRandom(); err != nil {
		return err
	}
	h.calm = false
	for range 2 + h.random.IntN(3) {
		h.meddle()
		if err := h.passAtRandom(); err != nil {
			return err
		}
	}
	return h.converge()
}

// meddle is what happens between two passes.
func (h *history) meddle() {
	for range oneOf(h, 0, 0, 1, 1, 2) {
		h.fault()
	}
	if victim := oneOf(h, h.file.hosts...); slices.Contains(victim.roles, "etcd") && h.chance(25) {
		h.note("off %s", victim.address)
		h.at(victim.address).off = true
	}
	switch roll := h.random.IntN(100); {
	case roll < 70:
		h.edit()
	case roll < 74:
		h.moveMachine()
	case roll < 82:
		name := oneOf(h, h.file.hosts...).name
		h.note("reboot %s", name)
		h.requestReboot(name)
	case h.state.Cluster.Phase != state.Running || h.state.Cluster.Restore != nil:
	case roll < 85:
		h.note("restore")
		h.requestRestore()
	case roll < 87:
		h.note("rotate")
		h.keys, _ = h.keys.Rotate("request", nil, h.now) // Leaves alone need no new key, so it cannot fail.
	}
	h.now = h.now.Add(oneOf(h, 0, time.Hour, time.Hour))
}

func (h *history) passAtRandom() error {
	flags := diff.Input{
		Target: h.target, Retry: h.chance(20), WorkersOnly: !h.calm && h.chance(5), KeepFailed: h.chance(5),
	}
	_, err := h.passAndApprove(flags, h.chance(80))
	if errors.Is(err, errKilled) {
		return nil
	}
	return err
}

func (h *history) passAndApprove(flags diff.Input, approve bool) (*diff.Plan, error) {
	h.note("pass retry=%t workers-only=%t keep-failed=%t approved=%t",
		flags.Retry, flags.WorkersOnly, flags.KeepFailed, flags.Approved != nil)
	plan, err := h.pass(flags)
	if err != nil {
		return nil, err
	}
	if h.log != nil {
		for _, line := range outcome(plan) {
			h.log(line)
		}
	}
	if approve && len(plan.Refusals) > 0 && !slices.ContainsFunc(plan.Refusals, func(r state.Refusal) bool {
		return !r.Approvable
	}) {
		flags.Approved = []string{plan.ID}
		return h.passAndApprove(flags, false)
	}
	return plan, nil
}

// converge ends the faults, and does only what Keelson's messages ask of a
// person: it approves, reverts a commit that is refused, gives a sole holder
// of a role a second, removes a stray learner, and restores an etcd that is lost.
func (h *history) converge() error {
	h.calm = true
	h.note("the faults stop")
	for _, address := range slices.Sorted(maps.Keys(h.machines)) {
		if m := h.at(address); h.moves[address] == "" && !m.reachable() {
			m.noSSH = false
			h.boot(m)
		}
	}
	h.commit(h.unheld(h.file))
	var problem error
	// There is no going back to an accepted commit that is refused itself.
	repair := false
	for range 5 {
		h.now = h.now.Add(time.Hour)
		plan, err := h.passAndApprove(diff.Input{Target: h.target}, true)
		if err != nil {
			return err
		}
		h.removeStrayLearners(plan.Warnings())
		switch {
		case h.state.Cluster.Phase == state.Running && h.state.Cluster.Restore == nil && h.etcdIsLost():
			h.note("restore")
			h.requestRestore()
		case len(plan.Refusals) == 0 && slices.ContainsFunc(plan.Held, asksForControlPlane):
			next := h.file.clone()
			next.put(h.newEntry([]string{"controlplane"}))
			h.commit(next)
		case len(plan.Refusals) > 0 && h.state.Accepted != nil &&
			(repair || h.unheld(h.files[h.state.Accepted.Digest]).String() == h.file.String()):
			h.repairAccepted(plan.Refusals[0])
			repair = true
		case len(plan.Refusals) > 0 && h.state.Accepted != nil:
			h.commit(h.unheld(h.files[h.state.Accepted.Digest]))
		}
		problem = h.differences(plan)
		if problem == nil {
			return nil
		}
	}
	return fmt.Errorf("it does not converge: %w", problem)
}

// removeStrayLearners follows the warning about a learner that never started, and whose machine has moved since.
func (h *history) removeStrayLearners(warnings []string) {
	h.members = slices.DeleteFunc(h.members, func(e *member) bool {
		advice := func(warning string) bool { return strings.Contains(warning, fmt.Sprintf("member remove %x`", e.id)) }
		return e.learner && !e.started && h.moves[e.peer.String()] != "" && slices.ContainsFunc(warnings, advice)
	})
}

func asksForControlPlane(hold diff.Hold) bool {
	return strings.Contains(hold.Reason, "add a controlplane host")
}

// repairAccepted follows the advice of a guard that has turned against the accepted commit.
func (h *history) repairAccepted(refusal state.Refusal) {
	next := h.file.clone()
	switch {
	case refusal.Guard == "etcd-replaced" && !h.quorate():
		h.requestRestore()
		return
	case strings.Contains(refusal.Message, "Stay on 1.34;"):
		next.keys["kubernetes"] = "{version: 1.34.3}"
	case refusal.Guard == "host-renamed":
		for i, e := range next.hosts {
			if marker := h.at(e.address).disk.Marker; marker != nil {
				next.hosts[i].name = marker.Name
			}
		}
	default:
		next.put(h.newEntry(strings.Fields(stacked)))
	}
	h.commit(next)
}

func (h *history) unheld(f file) file {
	next := h.followMoves(f)
	delete(next.keys, "maintenance")
	for i, e := range next.hosts {
		next.hosts[i].more = strings.TrimPrefix(e.more, "hold: true")
	}
	return next
}

// etcdIsLost reports whether too few voters still have their data. A machine that has moved, and is not in the file,
// cannot be found.
func (h *history) etcdIsLost() bool {
	found := slices.DeleteFunc(slices.Collect(maps.Values(h.machines)), func(m *machine) bool {
		return m.bound[component.Etcd] != m.address && !h.lists(m.address.String())
	})
	intact, voters := 0, 0
	for _, e := range h.members {
		if !e.learner {
			voters++
			if slices.ContainsFunc(found, func(m *machine) bool { return m.data == e.id && !m.oldData }) {
				intact++
			}
		}
	}
	return 2*intact <= voters
}

func (h *history) lists(address string) bool {
	return slices.ContainsFunc(h.file.hosts, func(e entry) bool { return e.address == address })
}

// differences compares the world with the commit, and not with what the planner believes.
func (h *history) differences(plan *diff.Plan) error {
	lines := slices.DeleteFunc(outcome(plan), func(line string) bool { return strings.HasPrefix(line, "WARNING") })
	if len(lines) > 0 {
		return errors.New(lines[0])
	}
	if done := h.state.Completed; done == nil || done.Digest != h.target.Digest {
		return errors.New("the commit is not completed")
	}
	var members, nodes int
	routed := h.target.Spec.Network.Plugin == spec.PluginRouted
	for _, host := range h.target.Spec.Hosts {
		m := h.at(host.Address)
		e, node := h.memberOn(m), h.nodes[host.Name]
		names := component.Names(h.target.Spec, host.Roles)
		switch {
		case !m.disk.Is(h.state.Cluster.ID, host.Name):
			return fmt.Errorf("%s has no marker", host.Name)
		case len(m.disk.Stamps) != len(names):
			return fmt.Errorf("%s has %v", host.Name, slices.Sorted(maps.Keys(m.disk.Stamps)))
		case host.Has(spec.RoleEtcd) && (e == nil || e.learner || e.peer != m.address):
			return fmt.Errorf("%s is no voter", host.Name)
		case host.Has(spec.RoleControlPlane) && !h.servesAPI(m):
			return fmt.Errorf("%s serves no API", host.Name)
		case spec.IsNode(host.Roles) && (!h.reports(m) || node.Cordoned || routed && !node.PodCIDR.IsValid()):
			return fmt.Errorf("%s is no ready Node", host.Name)
		case spec.IsNode(host.Roles) &&
			m.disk.Stamps[string(component.Kubelet)].Version != h.target.Spec.Kubernetes.Version:
			return fmt.Errorf("%s is not upgraded", host.Name)
		}
		if e != nil {
			members++
		}
		if spec.IsNode(host.Roles) {
			nodes++
		}
	}
	if members != len(h.members) || nodes != len(h.nodes) {
		return fmt.Errorf("there are %d members and the Nodes %v, for %d and %d",
			len(h.members), slices.Sorted(maps.Keys(h.nodes)), members, nodes)
	}
	return errors.Join(h.floatsRight(), h.strayMachine())
}

// strayMachine finds one that has left and was not cleaned. One that has also moved cannot be found.
func (h *history) strayMachine() error {
	for _, address := range slices.Sorted(maps.Keys(h.machines)) {
		if !h.lists(address) && h.at(address).disk.Marker != nil &&
			!slices.Contains(slices.Collect(maps.Values(h.moves)), address) {
			return fmt.Errorf("%s was not cleaned", address)
		}
	}
	return nil
}
