package executor

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
)

func (t *task) add(ctx context.Context, o *op.Add) error {
	switch t.Role {
	case spec.RoleEtcd:
		return t.addMember(ctx, o)
	case spec.RoleControlPlane:
		if err := t.startControlPlane(ctx, o); err != nil {
			return err
		}
		return t.checkOpen(ctx, spec.APIServerPort, component.Identity)
	case spec.RoleLoadBalancer:
		return t.converge(ctx, o.Components, nil)
	default:
		return t.register(ctx, o.Components)
	}
}

// startControlPlane lets one API server of a new cluster start alone. Each
// writes hundreds of default objects where it finds none, and several that race to do so take longer.
func (t *task) startControlPlane(ctx context.Context, o *op.Add) (err error) {
	if len(t.members(component.APIServer)) == 0 {
		t.firstAPIServer.Do(func() { err = t.converge(ctx, []component.Name{component.APIServer}, nil) })
	}
	if err != nil {
		return err
	}
	return t.converge(ctx, o.Components, nil)
}

// register starts what makes the host a Node, and gives the Node what its entry says.
func (t *task) register(ctx context.Context, names []component.Name) error {
	registered := true
	if t.host.Facts().Units[component.Kubelet.Unit()].Running {
		err := within(ctx, apiLimit, func(ctx context.Context) (err error) {
			_, registered, err = t.kube.Node(ctx, t.Host)
			return err
		})
		if err != nil {
			return err
		}
	}
	// A kubelet registers only when it starts.
	if !registered && !slices.Contains(names, component.Kubelet) {
		names = append(slices.Clone(names), component.Kubelet)
	}
	err := t.converge(ctx, names, func(change *machine.Change) {
		change.Restart = change.Restart || change.Name == component.Kubelet && !registered
	})
	if err == nil {
		err = t.awaitNode(ctx, "register", func(facts.Node) bool { return true })
	}
	if err != nil {
		return err
	}
	return t.label(ctx)
}

func (t *task) label(ctx context.Context) error {
	return within(ctx, apiLimit, func(ctx context.Context) error {
		var group errgroup.Group
		if t.Machine.PodCIDR.IsValid() {
			group.Go(func() error { return t.kube.SetPodCIDR(ctx, t.Host, t.Machine.PodCIDR) })
		}
		group.Go(func() error { return t.kube.SetMeta(ctx, t.Host, component.NodeMeta(t.Machine.Entry, t.Machine.Roles)) })
		return group.Wait()
	})
}

func (t *task) awaitNode(ctx context.Context, what string, condition func(facts.Node) bool) error {
	err := within(ctx, startLimit, func(ctx context.Context) error {
		_, err := t.kube.WaitNode(ctx, t.Host, condition)
		return err
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the Node did not %s: %w. The kubelet's journal ends:\n%s", what, err, t.host.Journal(ctx, component.Kubelet.Unit()))
	}
	return err
}

// verify checks the step's components, and that the Node is Ready on this boot and at this version.
func (t *task) verify(ctx context.Context, names []component.Name) error {
	if err := t.awaitAll(ctx, names); err != nil || !slices.Contains(names, component.Kubelet) {
		return err
	}
	// The last probe of a host that has booted may have come before its units were up.
	if step.Is[*op.Uncordon](t.Step) {
		if err := t.reprobe(ctx); err != nil {
			return err
		}
	}
	t.report("waiting for the Node")
	bootID := t.host.Facts().BootID
	err := t.awaitNode(ctx, "become Ready", func(node facts.Node) bool {
		return node.Joined(t.Layout.Spec.Network.Plugin) && node.BootID == bootID && node.Version == t.Machine.AgentVersion
	})
	if err != nil {
		return err
	}
	kubelet, err := t.render(component.Kubelet)
	if err != nil {
		return err
	}
	for _, leaf := range kubelet.Leaves {
		if leaf.ServedAt != 0 {
			err = t.checkOpen(ctx, leaf.ServedAt, component.APIServer)
		}
	}
	return err
}
