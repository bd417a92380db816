package reconcile

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

func TestAStoppedPassKnowsWhichNodesItLeavesCordoned(t *testing.T) {
	current := emptyState()
	for _, name := range []string{"drained", "earlier", "back", "half drained", "half back", "by hand"} {
		current.Hosts[name] = state.Host{Node: true}
	}
	nodes := map[string]facts.Node{
		"earlier": {OurCordon: true}, "half back": {OurCordon: true}, "by hand": {Cordoned: true},
	}
	steps := []state.StepResult{
		{Host: "back", Action: "drain", Status: state.StepDone},
		{Host: "back", Action: "release", Status: state.StepDone},
		{Host: "removed", Action: "drain", Status: state.StepDone},
		{Host: "drained", Action: "drain", Status: state.StepDone},
		{Host: "half drained", Action: "drain", Status: state.StepSkipped},
		{Host: "half back", Action: "release", Status: state.StepSkipped},
	}
	expect.Same(t, []string{"drained", "earlier", "half back"}, leftCordoned(nodes, steps, current))
}
