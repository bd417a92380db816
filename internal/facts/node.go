package facts

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/spec"
)

// Node is a Kubernetes Node as the API shows it.
type Node struct {
	Ready bool
	// LacksOnlyNetwork is set when a missing network plugin is all that keeps it from Ready.
	LacksOnlyNetwork bool
	// Silent is set when its kubelet has stopped reporting: Ready is Unknown.
	Silent bool
	// Problem says why it is not Ready.
	Problem string
	// Cordoned is set for any cordon. OurCordon is set while it carries Keelson's cordon annotation.
	Cordoned, OurCordon bool
	Address             netip.Addr
	AddressIPv6         netip.Addr
	PodCIDR             netip.Prefix
	BootID              string
	Version             spec.Version
	// Capacity is the machine's, and Allocatable what the kubelet that runs leaves for pods.
	Capacity, Allocatable spec.Room
	// Meta is all that the Node carries.
	Meta NodeMeta
	// Managed holds the keys that Keelson set, with empty values.
	Managed NodeMeta
}

// Joined reports whether the Node is as ready as Keelson can make it.
func (n Node) Joined(plugin spec.NetworkPlugin) bool {
	return n.Ready || (plugin == spec.PluginNone && n.LacksOnlyNetwork)
}

// NodeMeta is a Node's labels, annotations and taints. A taint is known by its key and effect.
type NodeMeta struct {
	Labels      map[string]string
	Annotations map[string]string
	Taints      []spec.Taint
}

// Keys returns the same keys with empty values, as Node.Managed holds them.
func (m NodeMeta) Keys() NodeMeta {
	blank := func(values map[string]string) map[string]string {
		keys := make(map[string]string, len(values))
		for key := range values {
			keys[key] = ""
		}
		return keys
	}
	keys := NodeMeta{Labels: blank(m.Labels), Annotations: blank(m.Annotations)}
	for _, taint := range m.Taints {
		keys.Taints = append(keys.Taints, spec.Taint{Key: taint.Key, Effect: taint.Effect})
	}
	return keys
}

// Differences lists what must change for the Node to carry want, such as "set label tier=web".
func (n Node) Differences(want NodeMeta) []string {
	return slices.Concat(
		differences("label", n.Meta.Labels, n.Managed.Labels, want.Labels),
		differences("annotation", n.Meta.Annotations, n.Managed.Annotations, want.Annotations),
		differences("taint", taintMap(n.Meta.Taints), taintMap(n.Managed.Taints), taintMap(want.Taints)),
	)
}

// Becomes gives the Node's labels and taints once it has been given want: those that others have set stay.
// Kubernetes' own taints are left out, since they pass with the cordon or the condition that they stand for.
func (n Node) Becomes(want NodeMeta) NodeMeta {
	labels := map[string]string{}
	for key, value := range n.Meta.Labels {
		if _, ours := n.Managed.Labels[key]; !ours {
			labels[key] = value
		}
	}
	maps.Copy(labels, want.Labels)
	others := slices.DeleteFunc(slices.Clone(n.Meta.Taints), func(taint spec.Taint) bool {
		ours := slices.Contains(n.Managed.Taints, spec.Taint{Key: taint.Key, Effect: taint.Effect})
		return ours || strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	})
	return NodeMeta{Labels: labels, Taints: slices.Concat(others, want.Taints)}
}

func differences(kind string, have, managed, want map[string]string) []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(want)) {
		value, present := have[key]
		if _, ours := managed[key]; present && ours && value == want[key] {
			continue
		}
		text := "set " + kind + " " + key
		// An annotation can be pages long.
		if want[key] != "" && kind != "annotation" {
			text += "=" + want[key]
		}
		found = append(found, text)
	}
	for _, key := range slices.Sorted(maps.Keys(managed)) {
		if _, wanted := want[key]; !wanted {
			found = append(found, "remove "+kind+" "+key)
		}
	}
	return found
}

func taintMap(taints []spec.Taint) map[string]string {
	values := make(map[string]string, len(taints))
	for _, taint := range taints {
		values[taint.Key+":"+string(taint.Effect)] = taint.Value
	}
	return values
}
