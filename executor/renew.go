package executor

import (
	"context"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
)

// renew replaces one component's certificates. Its other files stay as the host has them.
func (t *task) renew(ctx context.Context, o *op.Renew) error {
	name, have := o.Component, t.host.Facts()
	change := machine.Change{Drift: component.Drift{Renew: o.Leaves}}
	change.Name, change.Health = name, have.Stamps[string(name)].Health
	for _, leaf := range o.Leaves {
		issued, err := t.Layout.Keys.Issue(leaf.Leaf, time.Now())
		if err != nil {
			return err
		}
		change.Issued = append(change.Issued, issued)
	}
	if o.StopsMember {
		if err := t.standDown(ctx); err != nil {
			return err
		}
	}
	if err := t.host.Renew(ctx, change); err != nil {
		return err
	}
	// What was not well before may need others, which are renewed next.
	wasWell := have.Units[name.Unit()].Running && have.Unhealthy[string(name)] == ""
	if !wasWell || name == component.Etcd && !o.StopsMember {
		return nil
	}
	return t.awaitStart(ctx, change)
}
