package hostwork

import (
	"context"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
)

// Renew replaces one component's certificates. Its other files stay as the host has them.
func Renew(ctx context.Context, t *run.Task, o *op.Renew) error {
	name, have := o.Component, t.Remote.Facts()
	change := machine.Change{Drift: component.Drift{Renew: o.Leaves}, WithAPIServer: t.APIServer == op.APIServerStops}
	change.Name, change.Health = name, have.Stamps[string(name)].Health
	for _, leaf := range o.Leaves {
		issued, err := t.Layout.Keys.Issue(leaf.Leaf, time.Now())
		if err != nil {
			return err
		}
		change.Issued = append(change.Issued, issued)
	}
	if o.StopsMember {
		if err := etcdwork.PrepareToStop(ctx, t); err != nil {
			return err
		}
	}
	if err := t.Remote.Renew(ctx, change); err != nil {
		return err
	}
	// What was unhealthy before may need others, which are renewed next.
	wasHealthy := have.Units[name.Unit()].Running && have.Unhealthy[string(name)] == ""
	if !wasHealthy || name == component.Etcd && !o.StopsMember {
		return nil
	}
	return install.AwaitStart(ctx, t, change)
}
