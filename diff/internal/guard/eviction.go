package guard

import (
	"maps"
	"slices"

	"keelson.dev/keelson/internal/facts"
)

// UnmanagedPods is the guard whose approval lets a drain delete pods that have no controller.
const UnmanagedPods = "unmanaged-pods"

// Eviction is a drain that is due, now or later.
type Eviction struct {
	Pods facts.Pods
	// Tainted is set when the Node then gets a taint that keeps pods off.
	Tainted bool
}

func unmanagedPods(c Change) []Objection {
	var subjects, names []string
	for _, host := range slices.Sorted(maps.Keys(c.Evictions)) {
		for _, pod := range c.Evictions[host].Pods.Unmanaged() {
			subjects = append(subjects, pod)
			names = append(names, pod+" on "+host)
		}
	}
	if len(subjects) == 0 {
		return nil
	}
	return askApproval(UnmanagedPods, subjects,
		"A drain would delete pods that no controller brings back: %s. Move or delete them, or approve.", List(names))
}

// unplaceablePods has hosts for its subjects, since pods get new names as they are evicted from one to the next.
func unplaceablePods(c Change) []Objection {
	var hosts, pods []string
	for _, host := range slices.Sorted(maps.Keys(c.Evictions)) {
		if eviction := c.Evictions[host]; eviction.Tainted {
			hosts = append(hosts, host)
			pods = append(pods, eviction.Pods.Unplaceable()...)
		}
	}
	if len(pods) == 0 {
		return nil
	}
	return askApproval("unplaceable-pods", hosts,
		"The NoExecute taints on %s evict pods that no Node would then take: %s. Give them tolerations first, "+
			"leave a Node that has joined without the taint, or approve.", List(hosts), List(pods))
}
