package diff_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// adoptionEvent reports whether the verb is one of an adoption's.
func (s *scenario) adoptionEvent(verb, first string) (known bool, err error) {
	names := strings.FieldsFunc(first, func(r rune) bool { return r == ',' })
	switch verb {
	case "installed-by", "adopt":
		in, err := s.flags(nil)
		switch {
		case err != nil:
		case verb == "installed-by":
			s.installOld(state.Installer(first), in.Target.Spec.Hosts)
		case s.state.Cluster.Phase.Exists():
			s.steer(s.state.Adopt(names))
		default:
			s.steer(state.Change{}, s.beginAdoption(in.Target, names))
		}
		return true, err
	case "undo":
		s.steer(s.state.UndoAdoption())
	case "finish":
		s.steer(s.state.FinishAdoption())
	case "show-adoption":
		s.showAdoption()
	default:
		return false, nil
	}
	return true, nil
}

func (s *scenario) showAdoption() {
	words := []string{"no adoption"}
	if adoption := s.state.Cluster.Adoption; adoption != nil {
		words = []string{string(adoption.Course)}
		if adoption.UndoEnded != "" {
			words = append(words, "no undo, since "+adoption.UndoEnded)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.state.Hosts)) {
		if stage := s.state.Hosts[name].Takeover.Stage; stage != "" {
			words = append(words, name+" is "+string(stage))
		}
	}
	s.log(strings.Join(words, "; "))
}

// The memo knows nothing of what an adoption renders, so these histories are slower, and fewer.
func TestSimulationOfAdoptions(t *testing.T) {
	simulate(t, max(1, *histories/10), (*history).liveAdoption)
}

func TestSimulationOfAMixedCluster(t *testing.T) {
	simulate(t, max(1, *histories/10), (*history).liveMixed)
}

// liveMixed has any commit and any fault come in the middle of an adoption. It judges only each step.
func (h *history) liveMixed() error {
	if err := h.inherit(); err != nil {
		return err
	}
	for range 3 + h.random.IntN(4) {
		if err := h.passAtRandom(); err != nil || !h.state.Cluster.Phase.Exists() {
			return err
		}
		if h.steerAtRandom() {
			continue
		}
		h.commit(h.files[h.state.Accepted.Digest])
		if victim := oneOf(h, h.file.hosts...); h.chance(40) {
			h.note("off %s", victim.address)
			h.at(victim.address).off = true
			next := h.file.clone()
			next.drop(victim.name)
			next.put(h.newEntry(victim.roles))
			h.commit(next)
		} else {
			h.edit()
		}
	}
	return nil
}

// inherit has another installer build the cluster, and begins its adoption.
func (h *history) inherit() error {
	next := h.file.clone()
	for _, key := range []string{"api", "image"} {
		delete(next.keys, key)
	}
	next.keys["network"] = "{plugin: none}"
	next.keys["rollout"] = oneOf(h, "{maxUnavailable: 1}", "{maxUnavailable: 2}")
	for range h.random.IntN(4) {
		next.put(h.newEntry([]string{"worker"}))
	}
	h.load, h.render, h.floats = file.load, (*component.Layout).Render, nil
	h.commit(next)
	h.installOld(oneOf(h, state.Kubeadm, state.Kubespray), h.target.Spec.Hosts)
	return h.beginAdoption(h.target, h.someHosts())
}

// liveAdoption adopts a cluster under requests, faults and kills, and then ends the adoption one way or the other.
func (h *history) liveAdoption() error {
	if err := h.inherit(); err != nil {
		return err
	}
	h.gentle = true
	before, restored := h.identities(), false
	for range 2 + h.random.IntN(5) {
		if err := h.passAtRandom(); err != nil {
			return err
		}
		if !h.state.Cluster.Phase.Exists() {
			return h.givenBack(before)
		}
		restored = h.steerAtRandom() || restored
	}
	if h.state.CanUndo() && h.state.Cluster.Restore == nil && h.chance(50) {
		err := h.calmly("undo", h.state.UndoAdoption)
		return errors.Join(err, h.givenBack(before))
	}
	if err := h.calmly("adopt", func() (state.Change, error) { return h.state.Adopt(nil) }); err != nil {
		return err
	}
	if err := h.calmly("finish", h.state.FinishAdoption); err != nil {
		return err
	}
	return h.ordinary(before, restored)
}

func (h *history) someHosts() (names []string) {
	for _, e := range h.file.hosts {
		if h.chance(30) {
			names = append(names, e.name)
		}
	}
	return names
}

// steerAtRandom is what happens between two passes. It reports whether that is a restore.
func (h *history) steerAtRandom() (restores bool) {
	for range oneOf(h, 0, 0, 1, 2) {
		h.fault()
	}
	h.now = h.now.Add(oneOf(h, 0, time.Hour))
	switch roll := h.random.IntN(100); {
	case roll < 40:
		names := h.someHosts()
		h.note("adopt %s", names)
		h.steer(h.state.Adopt(names))
	case roll < 65:
		h.note("undo")
		h.steer(h.state.UndoAdoption())
	case roll < 70 && h.state.Cluster.Restore == nil:
		h.note("restore")
		h.requestRestore()
		return true
	}
	return false
}

// calmly ends the faults, makes a request, and runs passes until nothing is left to do.
func (h *history) calmly(what string, request func() (state.Change, error)) error {
	h.calm = true
	h.note("the faults stop; %s", what)
	for _, address := range slices.Sorted(maps.Keys(h.machines)) {
		h.at(address).noSSH = false
		h.boot(h.at(address))
	}
	change, err := request()
	if err != nil {
		return err
	}
	h.state.Apply(change)
	for range 3 {
		h.now = h.now.Add(time.Hour)
		plan, err := h.passAndApprove(diff.Input{Target: h.target, Retry: true}, false)
		if err != nil || !h.state.Cluster.Phase.Exists() || len(plan.Held) == 0 && plan.Problem == "" {
			return err
		}
	}
	return fmt.Errorf("%s does not end", what)
}

// identities are etcd's members, and the Nodes.
func (h *history) identities() [2]string {
	members := ""
	for _, e := range h.members {
		members += fmt.Sprintln(e.id, e.name)
	}
	return [2]string{members, fmt.Sprint(slices.Sorted(maps.Keys(h.nodes)))}
}

// givenBack judges a cluster whose adoption has been undone.
func (h *history) givenBack(before [2]string) error {
	if h.state.Cluster.Phase != state.Returned {
		return errors.New("the cluster is not given back")
	}
	for _, host := range h.target.Spec.Hosts {
		if m := h.at(host.Address); !m.old.live() || h.nodes[host.Name].OurCordon {
			return fmt.Errorf("%s is not as the old installer had it", host.Name)
		}
	}
	if after := h.identities(); after != before {
		return fmt.Errorf("the members and Nodes were %q, and are %q", before, after)
	}
	return nil
}

// ordinary judges a cluster whose adoption has been finished.
func (h *history) ordinary(before [2]string, restored bool) error {
	plan, err := h.passAndApprove(diff.Input{Target: h.target}, false)
	switch after := h.identities(); {
	case err != nil:
		return err
	case h.state.Cluster.Adoption != nil || len(h.keys.ToReplace())+len(h.keys.Rotating()) > 0:
		return errors.New("the adoption, or its rotation of keys, is not over")
	case !restored && after[0] != before[0]:
		return fmt.Errorf("the members were %q, and are %q", before[0], after[0])
	}
	return h.differences(plan)
}
