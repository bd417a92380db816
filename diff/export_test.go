package diff

import (
	"maps"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/intent"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Render stands for Layout.Render.
type Render func(*component.Layout, component.Name, component.Machine) (component.Component, error)

// ComputeWith is Compute with another way to render. broken may name a check of quorum or of the fence, which then
// allows everything.
func ComputeWith(in Input, render Render, broken string) *Plan {
	p := graph.New(in)
	p.RendererFor = func(layout *component.Layout, machine component.Machine) component.Renderer {
		return func(name component.Name) (component.Component, error) { return render(layout, name, machine) }
	}
	switch broken {
	case "Fence":
		p.CheckFence = func(*state.State, *spec.Cluster, fence.Machines) []state.Refusal { return nil }
	case "Nonces":
		p.CheckFence = func(current *state.State, target *spec.Cluster, machines fence.Machines) []state.Refusal {
			ahead := maps.Clone(machines)
			maps.DeleteFunc(ahead, func(_ facts.Endpoint, have facts.Host) bool {
				return have.Epoch.Serial <= current.Fence.Epoch.Serial
			})
			return fence.Check(current, target, ahead)
		}
	case "Rewound":
		for at, have := range in.Seen.Hosts {
			have.Rewound = false
			in.Seen.Hosts[at] = have
		}
	case "CanAdd":
		p.CanAdd = func(facts.Etcd, string) error { return nil }
	case "CanRemove":
		p.CanRemove = func(facts.Etcd, uint64) error { return nil }
	case "CanRestart":
		p.CanRestart = func(facts.Etcd, uint64) error { return nil }
	}
	return compute(p)
}

// DecideWith is Decide with another way to compute a plan.
func DecideWith(s Situation, compute func(Input) *Plan) (Decision, error) { return decide(s, compute) }

// AddEverywhere plans only one operation, on each worker.
func AddEverywhere(in Input, operation op.Op) *Plan {
	b := graph.New(in)
	world.Survey(b.World)
	scope.FindWindow(b.World)
	intent.Make(b)
	for _, h := range b.Hosts {
		if h.Active(spec.RoleWorker) {
			b.Add(h, "flash", &step.Step{Op: operation, Work: state.WorkRollout})
		}
	}
	return b.Plan
}

// StateOfEachHost is StateOf with every host in the creation.
func StateOfEachHost(created *bundle.Bundle, keys *pki.Keys, now time.Time) *state.State {
	return stateOf(created, keys, now, nil)
}

// The two ways of PlanFrom.
var PlanUnchanged, PlanInFull = planUnchanged, planInFull
