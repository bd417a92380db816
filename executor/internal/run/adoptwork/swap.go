// Package adoptwork takes a host over from another installer, gives it back, and ends an adoption.
package adoptwork

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"keelson.dev/keelson/executor/internal/proof"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/handover"
	"keelson.dev/keelson/executor/internal/run/hostwork"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/executor/internal/run/kubework"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Swap does all that it can while the old components run, and then starts Keelson's from etcd upwards.
func Swap(ctx context.Context, t *run.Task, o *op.Swap) error {
	if _, err := etcdwork.SpareMember(ctx, t); err != nil {
		return err
	}
	if err := install.Claim(ctx, t); err != nil {
		return err
	}
	if err := install.Prepare(ctx, t, &op.Prepare{Components: o.Components}); err != nil {
		return err
	}
	if err := etcdwork.PrepareToStop(ctx, t); err != nil {
		return err
	}
	// A host that has lost its only role with etcd's recovery joins afresh.
	if err := TakeDown(ctx, t); err != nil || !spec.IsNode(t.Machine.Roles) {
		return err
	}
	// Each group of components is followed by what the next one needs.
	for _, stage := range []struct {
		components []component.Name
		then       func(context.Context, *run.Task) error
	}{
		{component.OfRole(spec.RoleEtcd), awaitMember},
		{[]component.Name{component.APIServer}, clearLeaders},
		{[]component.Name{
			component.ControllerManager, component.Scheduler, component.Proxy, component.Routes, component.Kubelet,
		}, takeNode},
		{o.Components, func(ctx context.Context, t *run.Task) error { return verify(ctx, t, o) }},
	} {
		names := slices.DeleteFunc(slices.Clone(stage.components), func(name component.Name) bool {
			return !slices.Contains(o.Components, name)
		})
		if err := install.Converge(ctx, t, names, nil); err != nil {
			return err
		}
		if err := stage.then(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// TakeDown stops the old installer's components, and saves its files.
func TakeDown(ctx context.Context, t *run.Task) error {
	installer := installerOf(t)
	t.Report("stopping the components of " + string(installer))
	if err := t.Remote.TakeDown(ctx, installer, t.Machine.Entry.Roles); err != nil {
		return err
	}
	return t.Reprobe(ctx)
}

func installerOf(t *run.Task) (installer state.Installer) {
	t.Journal.View(func(current *state.State) { installer = current.Cluster.Adoption.Installer })
	return installer
}

func recordOf(t *run.Task) (record state.Host) {
	t.Journal.View(func(current *state.State) { record = current.Hosts[t.Host] })
	return record
}

// awaitMember waits until the member that etcd had for the host is healthy. Any other would have started on other data.
func awaitMember(ctx context.Context, t *run.Task) error {
	if !slices.Contains(t.Machine.Roles, spec.RoleEtcd) {
		return nil
	}
	recorded := recordOf(t).Member
	return wait.Until(ctx, wait.StartLimit, wait.PollInterval, func(ctx context.Context) error {
		switch seen, member, listed := t.FindMember(ctx); {
		case !listed && seen.Problem != "":
			return fmt.Errorf("etcd does not answer: %s", seen.Problem)
		case !listed || recorded.ID != 0 && member.ID != recorded.ID:
			return fmt.Errorf("etcd does not list the host's member, %x", recorded.ID)
		case !member.Votes():
			return fmt.Errorf("its etcd member is not healthy: %s", member.Problem)
		}
		return nil
	})
}

// clearLeaders only hastens what the running out of the old controllers' leases does anyway.
func clearLeaders(ctx context.Context, t *run.Task) error {
	_, begun := t.Remote.Facts().Stamps[string(component.ControllerManager)]
	if !begun && slices.Contains(t.Machine.Roles, spec.RoleControlPlane) {
		t.ReportError(wait.Within(ctx, wait.SettleLimit, func(ctx context.Context) error {
			return t.Kube.ClearLeaders(ctx, t.Host)
		}))
	}
	return nil
}

// takeNode ends the old kube-proxy as late as it can, so that Services are never long without one.
func takeNode(ctx context.Context, t *run.Task) error {
	if err := kubework.AwaitNode(ctx, t, "register", func(facts.Node) bool { return true }); err != nil {
		return err
	}
	if err := kubework.Label(ctx, t); err != nil {
		return err
	}
	return handover.TakeKubeProxy(ctx, t)
}

// verify leaves out DNS, which may need this very Node uncordoned, and after a restore, pods altogether.
func verify(ctx context.Context, t *run.Task, o *op.Swap) error {
	if err := hostwork.Verify(ctx, t, o.Components); err != nil {
		return err
	}
	if err := awaitKubelet(ctx, t); err != nil || t.StateNow().Cluster.Refresh != nil {
		return err
	}
	withoutDNS := *t.Layout.Spec
	withoutDNS.Network.DNS = spec.DNSNone
	return prove(ctx, t, &withoutDNS)
}

// awaitKubelet shows that the kubelet which runs now works. The Node stays Ready for a while on its predecessor's word.
func awaitKubelet(ctx context.Context, t *run.Task) error {
	err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error { return t.Kube.AwaitKubelet(ctx, t.Host) })
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w. The kubelet's journal ends:\n%s", err, t.Remote.Journal(ctx, component.Kubelet.Unit()))
	}
	return err
}

// ProveSwap runs a pod on the host, and fails if it does not work.
func ProveSwap(ctx context.Context, t *run.Task) error {
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	// Cluster DNS may still be the old installer's, with no IPv6 address.
	cluster := *t.Layout.Spec
	cluster.Network.ServiceCIDR = spec.Ranges{IPv4: cluster.Network.ServiceCIDR.IPv4}
	return prove(ctx, t, &cluster)
}

func prove(ctx context.Context, t *run.Task, cluster *spec.Cluster) error {
	hosts := t.StateNow().Hosts
	// Others of the same batch are as much in doubt as this one.
	witnesses := slices.DeleteFunc(t.PodWitnesses(cluster), func(node proof.Node) bool {
		stage := hosts[node.Entry.Name].Takeover.Stage
		return stage != "" && stage != state.TakenOver
	})
	t.Report("waiting for pods to work")
	nodes := []proof.Node{{Entry: t.Machine.Entry, Machine: t.Remote.Machine}}
	outcomes := proof.Run(ctx, cluster, nodes, witnesses, proof.AfterChange(cluster))
	if outcomes[0].LacksPlugin() && !hosts[t.Host].Takeover.NoNode {
		return errors.New("its Node had a pod network, and /etc/cni/net.d has none now; see its network plugin's pod")
	}
	if skipped := outcomes[0].Skipped; skipped != "" {
		t.Report(skipped)
	}
	// A witness's own failure is no reason for this host to go back.
	return proof.Err(outcomes[:1])
}
