// Package hostwork adds, changes, reboots and removes hosts.
package hostwork

import (
	"context"
	"slices"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/handover"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/executor/internal/run/kubework"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Add starts a role on a host that is prepared.
func Add(ctx context.Context, t *run.Task, o *op.Add) error {
	switch t.Role {
	case spec.RoleEtcd:
		return etcdwork.AddMember(ctx, t, o)
	case spec.RoleControlPlane:
		if err := install.Converge(ctx, t, o.Components, nil); err != nil {
			return err
		}
		return install.CheckOpen(ctx, t, spec.APIServerPort, component.Identity)
	case spec.RoleLoadBalancer:
		return install.Converge(ctx, t, o.Components, nil)
	default:
		return Register(ctx, t, o.Components)
	}
}

// Register starts what makes the host a Node, and gives the Node what its entry says.
func Register(ctx context.Context, t *run.Task, names []component.Name) error {
	if isAdopting(t) {
		if err := handover.KeepKubeProxyOff(ctx, t); err != nil {
			return err
		}
	}
	registered := true
	if t.Remote.Facts().Units[component.Kubelet.Unit()].Running {
		err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) (err error) {
			_, registered, err = t.Kube.Node(ctx, t.Host)
			return err
		})
		if err != nil {
			return err
		}
	} else {
		beginProof(t)
	}
	// A kubelet registers only when it starts.
	if !registered && !slices.Contains(names, component.Kubelet) {
		names = append(slices.Clone(names), component.Kubelet)
	}
	err := install.Converge(ctx, t, names, func(change *machine.Change) {
		change.Restart = change.Restart || change.Name == component.Kubelet && !registered
	})
	if err == nil {
		err = kubework.AwaitNode(ctx, t, "register", func(facts.Node) bool { return true })
	}
	if err != nil {
		return err
	}
	return kubework.Label(ctx, t)
}

func isAdopting(t *run.Task) (adopting bool) {
	t.Journal.View(func(current *state.State) { adopting = current.Cluster.Adoption != nil })
	return adopting
}

// Verify checks the step's components, and that the Node is Ready on this boot and at this version.
func Verify(ctx context.Context, t *run.Task, names []component.Name) error {
	if err := install.AwaitAll(ctx, t, names); err != nil || !slices.Contains(names, component.Kubelet) {
		return err
	}
	// The last probe of a host that has booted may have come before its units were up.
	if !step.Is[*op.Verify](t.Step) {
		if err := t.Reprobe(ctx); err != nil {
			return err
		}
	}
	t.Report("waiting for the Node")
	bootID := t.Remote.Facts().BootID
	err := kubework.AwaitNode(ctx, t, "become Ready", func(node facts.Node) bool {
		return node.Joined(t.Layout.PluginOf(t.Machine)) && node.BootID == bootID &&
			node.Version == t.Machine.AgentVersion
	})
	if err != nil {
		return err
	}
	kubelet, err := t.Render(component.Kubelet)
	if err != nil {
		return err
	}
	for _, leaf := range kubelet.Leaves {
		if leaf.ServedAt != 0 {
			err = install.CheckOpen(ctx, t, leaf.ServedAt, component.APIServer)
		}
	}
	return err
}
