package diff

import (
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
)

// Render stands for Layout.Render.
type Render func(*component.Layout, component.Name, component.Machine) (component.Component, error)

// ComputeWith is Compute with another way to render. broken may name a check of quorum, which then allows everything.
func ComputeWith(in Input, render Render, broken string) *Plan {
	p := newPlanner(in)
	p.render = render
	switch broken {
	case "CanAdd":
		p.canAdd = func(facts.Etcd, string) error { return nil }
	case "CanRemove":
		p.canRemove = func(facts.Etcd, uint64) error { return nil }
	case "CanRestart":
		p.canRestart = func(facts.Etcd, uint64) error { return nil }
	}
	return p.compute()
}
