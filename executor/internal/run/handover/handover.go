// Package handover carries out what an adoption changes in the Kubernetes API: it hands kube-proxy and CoreDNS over,
// and deletes what the old installer, or after an undo Keelson, has left there.
package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// dnsLimit is for two rollouts of any number of pods, whose image may have to be pulled.
const dnsLimit = 10 * time.Minute

func noNode(string) bool    { return false }
func everyNode(string) bool { return true }

// KeepKubeProxyOff keeps the old installer's DaemonSet off the host's Node, which need not have registered.
func KeepKubeProxyOff(ctx context.Context, t *run.Task) error {
	if !*t.Layout.Spec.Network.KubeProxy {
		return nil
	}
	return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		return t.Kube.OldProxy().Place(ctx, []string{t.Host}, noNode)
	})
}

// TakeKubeProxy ends the DaemonSet's pod on the host, for which a kubelet must run. The pod's rules stay, and
// carry Services until Keelson's unit starts.
func TakeKubeProxy(ctx context.Context, t *run.Task) error {
	if err := KeepKubeProxyOff(ctx, t); err != nil || !*t.Layout.Spec.Network.KubeProxy {
		return err
	}
	return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		return t.Kube.OldProxy().AwaitGone(ctx, t.Host)
	})
}

// ReturnKubeProxy brings that pod back. Keelson's unit must have stopped.
func ReturnKubeProxy(ctx context.Context, t *run.Task) error {
	return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		err := t.Kube.OldProxy().Place(ctx, nil, func(node string) bool { return node == t.Host })
		if err != nil || !*t.Layout.Spec.Network.KubeProxy {
			return err
		}
		return t.Kube.OldProxy().AwaitBack(ctx, t.Host)
	})
}

// PlaceKubeProxy waits for no pod, since any of the Nodes may be down.
func PlaceKubeProxy(ctx context.Context, t *run.Task, o *op.PlaceKubeProxy) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return t.Kube.OldProxy().Place(ctx, o.Off, func(node string) bool { return slices.Contains(o.Back, node) })
	})
}

// TakeOverDNS lists CoreDNS's objects in the inventory once they are Keelson's.
func TakeOverDNS(ctx context.Context, t *run.Task, o *op.TakeOverDNS) error {
	err := wait.Within(ctx, dnsLimit, func(ctx context.Context) error {
		return t.Kube.OldInstaller().TakeOverDNS(ctx, t.Layout.Spec, o.Objects)
	})
	if err != nil {
		return err
	}
	var ids []state.ObjectID
	for _, object := range o.Objects {
		ids = append(ids, object.ObjectID)
	}
	var listed state.InventoryEdit
	live := t.Kube.Read(ctx, ids, nil)
	for _, object := range o.Objects {
		found, known := live[object.ObjectID].Get()
		if !known {
			return fmt.Errorf("read %s: %s", object, live[object.ObjectID].Why())
		}
		listed.Put = append(listed.Put, op.TakenOver(object, found.UID))
	}
	return t.Journal.Update("took over CoreDNS", func(*state.State) state.Change {
		return state.Change{Inventory: listed}
	})
}

// RemoveInstaller deletes nothing while the old kube-proxy serves a Node that the cluster file lacks.
func RemoveInstaller(ctx context.Context, t *run.Task, o *op.RemoveInstaller) error {
	return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		unlisted, err := unlistedNodes(ctx, t.Kube, t.Layout.Spec)
		if err != nil {
			return err
		}
		if len(unlisted) > 0 {
			return errors.New(strings.Join(unlisted, ". And "))
		}
		return remove(ctx, t, o.Addons)
	})
}

// AfterRestore deletes the old installer's objects again, where a snapshot from before the end of an adoption has
// brought them back.
func AfterRestore(ctx context.Context, t *run.Task) error {
	current := t.StateNow()
	if current.Cluster.Adoption != nil {
		return nil
	}
	addons := map[state.ObjectID]bool{}
	for _, entry := range current.Objects {
		addons[entry.ObjectID] = true
	}
	return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		if has, err := t.Kube.OldInstaller().HasLeftovers(ctx); !has {
			return err
		}
		return remove(ctx, t, addons)
	})
}

func remove(ctx context.Context, t *run.Task, addons map[state.ObjectID]bool) error {
	if *t.Layout.Spec.Network.KubeProxy {
		if err := t.Kube.OldProxy().Delete(ctx); err != nil {
			return err
		}
	}
	spared, err := t.Kube.OldInstaller().RemoveLeftovers(ctx, addons)
	for _, text := range spared {
		t.Report(text)
	}
	return err
}

// Withdraw leaves the DaemonSet as it was, and deletes Keelson's own objects.
func Withdraw(ctx context.Context, t *run.Task, o *op.Withdraw) error {
	return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		if err := t.Kube.OldProxy().Place(ctx, nil, everyNode); err != nil {
			return err
		}
		for _, id := range o.Objects(t.StateNow()) {
			if err := t.Kube.DeleteNamed(ctx, id); err != nil {
				return err
			}
		}
		return t.DeleteInventory(ctx)
	})
}
