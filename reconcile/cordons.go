package reconcile

import (
	"maps"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// leftCordoned names the hosts whose Nodes are cordoned after a pass's steps. A pass that is stopped does not look
// again, so the Nodes are from before its last steps. A drain that does not end lifts its own cordon.
func leftCordoned(nodes map[string]facts.Node, steps []state.StepResult, current *state.State) []string {
	cordoned := map[string]bool{}
	for name, node := range nodes {
		cordoned[name] = node.OurCordon
	}
	for _, result := range steps {
		switch action, done := op.Action(result.Action), result.Status == state.StepDone; {
		case action == op.ActionDrain:
			cordoned[result.Host] = done
		case action == op.ActionUncordon && done:
			cordoned[result.Host] = false
		}
	}
	maps.DeleteFunc(cordoned, func(name string, is bool) bool { return !is || !current.Hosts[name].Node })
	return slices.Sorted(maps.Keys(cordoned))
}
