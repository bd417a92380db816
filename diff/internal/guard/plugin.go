package guard

import (
	"fmt"

	"keelson.dev/keelson/spec"
)

// PluginMove is what a person should know before a move to another network plugin.
type PluginMove struct {
	// Agents name the commit's DaemonSets that set up a plugin.
	Agents []string
	// CephHosts have daemons of Ceph.
	CephHosts []string
}

// networkPlugin lets a cluster leave the routed plugin, and turn back only until that is finished.
func networkPlugin(c Change) []Objection {
	const key = "network.plugin"
	was, is := c.State.Accepted.Spec.Network.Plugin, c.Target.Network.Plugin
	moving := c.State.Cluster.Network.Move != nil
	switch {
	case was == is, is == spec.PluginRouted && moving:
		return nil
	case is == spec.PluginRouted:
		return refuse("immutable", []string{key},
			"%s changes from %q to %q. Keelson moves a cluster only from its own plugin to another, and back only "+
				"while that move is unfinished. Put it back, or create a new cluster with its own state.", key, was, is)
	case c.Restoring && !moving:
		return refuse("immutable", []string{key},
			"%s changes from %q to %q, and a restore cannot do that. Put it back until the restore is over.",
			key, was, is)
	}
	remarks := c.PluginMove.remarks()
	if *c.State.Accepted.Spec.Network.KubeProxy && !*c.Target.Network.KubeProxy {
		remarks += " kube-proxy is removed after the last Node."
	}
	return askApproval("network-plugin", []string{key},
		"%s changes from %q to %q. Each Node is drained and moved in turn. Until the last has moved, Nodes that have "+
			"moved and pods on the others cannot reach each other, which also cuts Services, DNS and webhooks.%s "+
			"Until the move has ended, a revert goes back, with a reboot of each Node that has moved; afterwards "+
			"there is no way back. Read the plan, and approve.", key, was, is, remarks)
}

func (m PluginMove) remarks() string {
	text := " No add-on has a DaemonSet that sets up a network plugin; unless one comes another way, the move stops " +
		"at the first Node."
	if len(m.Agents) > 0 {
		text = fmt.Sprintf(" The plugin comes with %s.", List(m.Agents))
	}
	if len(m.CephHosts) > 0 {
		text += fmt.Sprintf(" Ceph's daemons on %s are cut off from each other too, unless they use the hosts' "+
			"network.", List(m.CephHosts))
	}
	return text
}
