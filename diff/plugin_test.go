package diff_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const flannel = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: flannel, namespace: kube-system}, spec: {
  template: {spec: {containers: [{name: kube-flannel}], volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]}}}}`

var flannelID = state.ObjectID{Group: "apps", Kind: "DaemonSet", Namespace: "kube-system", Name: "flannel"}

// otherPlugin is what a machine has of it.
type otherPlugin struct {
	// works is set while pods get their network from it.
	works bool
	// boot is the last in which it could put something into the kernel.
	boot int
}

func (f *file) bringPlugin() {
	f.beside["flannel.yaml"] = flannel
	f.keys["network"], f.keys["addons"] = "{plugin: none}", "[flannel.yaml]"
}

func (s *scenario) showPlugins() {
	var lines []string
	for _, e := range s.file.hosts {
		m, plugin := s.at(e.address), "none"
		if hasRoutes(m) {
			plugin = "routed"
		} else if m.otherPlugin.works {
			plugin = "other"
		}
		if s.nodes[e.name].Cordoned {
			plugin += " (cordoned)"
		}
		lines = append(lines, e.name+" "+plugin)
	}
	if s.gate != nil {
		lines = append(lines, fmt.Sprint("the gate is open for ", s.gate.Open))
	}
	s.log(strings.Join(lines, "; "))
}

// hasAgent passes by one whose apply was cut short. The runner lists that in the inventory first, unlike the model.
func (c *cluster) hasAgent() bool {
	_, exists := c.objects[flannelID]
	_, listed := c.state.Inventory()[flannelID]
	return exists && listed
}

func (c *cluster) gateShuts(node string) bool {
	return c.gate != nil && !slices.Contains(c.gate.Open, node)
}

// routedNode names one that has Keelson's network and, with agent set, may be given the other plugin's agent too.
func (c *cluster) routedNode(agent bool) string {
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		record := c.state.Hosts[name]
		if !record.Claimed || !record.Node {
			continue
		}
		m := c.at(record.Entry.Address)
		if m.reachable() && hasRoutes(m) && m.disk.Is(c.state.Cluster.ID, name) && (!agent || !c.gateShuts(name)) {
			return name
		}
	}
	return ""
}

// keepsPodsConnected judges the steps that are no part of a move between plugins.
func (c *cluster) keepsPodsConnected(s *step.Step) error {
	if c.state.Cluster.Network.Move == nil {
		return nil
	}
	switch o := s.Op.(type) {
	case *op.Addons:
		applies := slices.ContainsFunc(o.Apply, func(object addon.Object) bool { return object.ObjectID == flannelID })
		if name := c.routedNode(true); applies && name != "" {
			return breach("the agent takes over " + name)
		}
	case *op.AwaitAddon:
		if name := c.routedNode(false); o.Name == "flannel" && c.gateShuts(name) && name != "" {
			return breach("the add-on cannot be ready before " + name + " has moved")
		}
	case *op.Uncordon:
		if m := c.at(s.Machine.Entry.Address); m.runs(component.Kubelet) && !hasRoutes(m) && !m.otherPlugin.works {
			return breach("the Node has no network")
		}
	}
	return nil
}

func (c *cluster) steerPlugin(s *step.Step) error {
	if !c.apiUp() {
		return errNoAPI
	}
	gate, _ := s.Op.(*op.GatePlugin)
	c.gate = gate
	if name := c.routedNode(true); name != "" && c.hasAgent() {
		return breach("the agent takes over " + name)
	}
	return nil
}

func (c *cluster) changePlugin(s *step.Step, m *machine) error {
	if node, exists := c.nodes[s.Host]; exists && !node.Cordoned {
		return breach("the Node is not drained")
	}
	switch s.Op.(type) {
	case *op.LeaveRoutes:
		for name, record := range c.state.Hosts {
			other := c.at(record.Entry.Address)
			entry, _ := c.planned.Spec.Host(name)
			if other != m && other.otherPlugin.boot != 0 && !other.otherPlugin.works && !hasRoutes(other) &&
				record.Plugin.Stage != "" && spec.IsNode(entry.Roles) && entry.Address == record.Entry.Address &&
				m.otherPlugin.boot == 0 {
				return breach(name + " is without a network too")
			}
		}
		c.install(s, m, component.Identity)
		m.otherPlugin = otherPlugin{boot: m.boots}
		if c.cut() {
			return errCut
		}
		component.Forget(&m.disk, component.Routes)
	case *op.TakePlugin:
		m.otherPlugin.boot = m.boots
		if !c.hasAgent() || c.crashing[flannelID.Name] || c.gateShuts(s.Host) || !c.reports(m) {
			return errors.New("the network plugin has not come")
		}
		m.otherPlugin.works = true
	case *op.LeavePlugin:
		if c.hasAgent() && !c.gateShuts(s.Host) {
			return breach("the agent comes back")
		}
		m.otherPlugin = otherPlugin{boot: m.boots}
		c.install(s, m, component.Routes)
	case *op.TakeRoutes:
		if m.otherPlugin.boot == m.boots {
			return breach("the kernel still has the other plugin's devices")
		}
		m.otherPlugin = otherPlugin{}
		c.install(s, m, component.Routes, component.Identity)
	}
	return nil
}

func TestSimulationOfAPluginMove(t *testing.T) {
	simulate(t, max(1, *histories/10), (*history).liveThroughPluginMove)
}

// liveThroughPluginMove meddles with a move, and then finishes or reverts it.
func (h *history) liveThroughPluginMove() error {
	h.calm = true
	if err := h.passAtRandom(); err != nil {
		return err
	}
	h.calm = false
	choose := func(forward bool) {
		next := h.file.clone()
		if next.bringPlugin(); !forward {
			delete(next.keys, "network")
			delete(next.keys, "addons")
		}
		h.commit(next)
	}
	choose(true)
	for range 2 + h.random.IntN(3) {
		if err := h.passAtRandom(); err != nil {
			return err
		}
		h.meddle()
		accepted := h.state.Accepted
		ended := accepted != nil && accepted.Spec.Network.Plugin == spec.PluginNone &&
			h.state.Cluster.Network.Move == nil
		choose(ended || h.chance(65))
	}
	if err := h.converge(); err != nil {
		return err
	}
	return unless(h.gate == nil && h.state.Cluster.Network.Move == nil, errors.New("the move has not ended"))
}
