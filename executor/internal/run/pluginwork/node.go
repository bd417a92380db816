package pluginwork

import (
	"context"
	"fmt"
	"time"

	"keelson.dev/keelson/executor/internal/proof"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
)

func converge(ctx context.Context, t *run.Task, name component.Name) error {
	return install.Converge(ctx, t, []component.Name{name}, nil)
}

// LeaveRoutes writes the marker first, from which a recovered state learns that the Node has begun.
func LeaveRoutes(ctx context.Context, t *run.Task) error {
	if err := converge(ctx, t, component.Identity); err != nil {
		return err
	}
	return t.Remote.LeaveRoutes(ctx)
}

// TakePlugin succeeds once pods work on the other plugin.
func TakePlugin(ctx context.Context, t *run.Task, o *op.TakePlugin) error {
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	err := awaitPlugin(ctx, t, o)
	if err == nil {
		err = remakeSandboxes(ctx, t)
	}
	if err == nil {
		err = prove(ctx, t, o)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe Node stays cordoned, and no other is moved; "+
			"correct the plugin, or revert the commit", err)
	}
	return nil
}

func awaitPlugin(ctx context.Context, t *run.Task, o *op.TakePlugin) error {
	t.Report("waiting for the network plugin")
	err := wait.Until(ctx, o.Timeout, time.Second, func(ctx context.Context) error {
		if len(o.Agents) > 0 {
			if err := t.Kube.AgentGate().RequireAgents(ctx, agentsOf(o.Agents), t.Host); err != nil {
				return err
			}
		}
		return t.Remote.RequireOtherNetwork(ctx)
	})
	if err != nil {
		return fmt.Errorf("the network plugin has not come: %w", err)
	}
	return nil
}

func remakeSandboxes(ctx context.Context, t *run.Task) error {
	t.Report("waiting for the pods that have stayed to get new sandboxes")
	requireNew, err := t.Remote.EndSandboxes(ctx)
	if err != nil {
		return err
	}
	return wait.Until(ctx, wait.StartLimit, time.Second, requireNew)
}

func prove(ctx context.Context, t *run.Task, o *op.TakePlugin) error {
	t.Report("waiting for pods to work")
	cluster, node := t.Layout.Spec, proof.Node{Entry: t.Machine.Entry, Machine: t.Remote.Machine}
	outcomes := proof.OnNewPlugin(ctx, cluster, node, t.PodWitnesses(cluster))
	own := outcomes[0]
	if own.Skipped != "" {
		t.Report(own.Skipped)
	}
	// With no agent to go by, the CNI file may be one that another program has left, such as Podman.
	if len(o.Agents) == 0 && own.Address.IsValid() && !cluster.Network.PodCIDR.Contains(own.Address) {
		return fmt.Errorf("a pod got the address %s, which is not in %s; see whose the first file in /etc/cni/net.d is",
			own.Address, cluster.Network.PodCIDR)
	}
	return proof.Err(outcomes)
}

// LeavePlugin puts Keelson's network in place, so that no pod gets another after the reboot.
func LeavePlugin(ctx context.Context, t *run.Task) error {
	err := wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		agents, err := t.Kube.AgentGate().Agents(ctx)
		if err != nil {
			return err
		}
		return t.Kube.AgentGate().EndPods(ctx, agents, t.Host, true)
	})
	if err == nil {
		err = t.Remote.SetNetworksAside(ctx)
	}
	if err != nil {
		return err
	}
	// The other plugin's device may have the UDP port until then. TakeRoutes has the last word.
	if err := converge(ctx, t, component.Routes); err != nil {
		t.Report("Keelson's network does not start before the reboot: " + err.Error())
	}
	return ctx.Err()
}

// TakeRoutes writes the marker last.
func TakeRoutes(ctx context.Context, t *run.Task) error {
	if err := converge(ctx, t, component.Routes); err != nil {
		return err
	}
	return converge(ctx, t, component.Identity)
}
