// Package pluginwork moves Nodes from the routed plugin to another, and back. It knows no plugin by name.
package pluginwork

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/hostwork"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func agentsOf(ids []state.ObjectID) (agents []kube.Agent) {
	for _, id := range ids {
		agents = append(agents, kube.Agent(id.Namespace+"/"+id.Name))
	}
	return agents
}

// Gate keeps the other plugin's pods to the open Nodes.
func Gate(ctx context.Context, t *run.Task, o *op.GatePlugin) error {
	ctx, cancel := context.WithTimeout(ctx, wait.APILimit)
	defer cancel()
	agents, err := t.Kube.AgentGate().Agents(ctx)
	if err != nil {
		return err
	}
	agents = append(agents, agentsOf(o.Agents)...)
	slices.Sort(agents)
	agents = slices.DeleteFunc(slices.Compact(agents), func(agent kube.Agent) bool {
		return slices.Contains(agentsOf(o.Spared), agent)
	})
	if err := t.Kube.AgentGate().Set(ctx, agents, o.Open); err != nil {
		return err
	}
	for _, node := range o.Emptied {
		if err := t.Kube.AgentGate().EndPods(ctx, agents, node, false); err != nil {
			return err
		}
	}
	return nil
}

// End lifts the gate, once the other plugin is shown to work everywhere, or can start nowhere.
func End(ctx context.Context, t *run.Task, o *op.EndPluginMove) error {
	if o.To == spec.PluginRouted {
		if err := clearAway(ctx, t, o.Hosts); err != nil {
			return err
		}
	} else if err := hostwork.Prove(ctx, t, &op.Prove{Hosts: o.Hosts}); err != nil {
		return fmt.Errorf("%w. Every Node has moved; correct the plugin, or revert the commit", err)
	}
	return wait.Within(ctx, wait.APILimit, t.Kube.AgentGate().Lift)
}

// clearAway looks at every Node, since a plugin that the gate does not know has written its CNI file on all.
func clearAway(ctx context.Context, t *run.Task, hosts []spec.Host) error {
	err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		agents, err := t.Kube.AgentGate().Agents(ctx)
		if err != nil {
			return err
		}
		return t.Kube.AgentGate().AwaitGone(ctx, agents)
	})
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(observe.ParallelHosts)
	for _, entry := range hosts {
		group.Go(func() error {
			host := t.MachineAt(entry).As(t.Layout.ClusterID, entry.Name, t.Layout.Spec.DataDirs).Under(t.Epoch)
			if err := host.SetNetworksAside(ctx); err != nil {
				return fmt.Errorf("%s: %w", entry.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
