package machine

import (
	"context"

	"keelson.dev/keelson/internal/component"
)

func (h Host) onNetworks(ctx context.Context, function string, args ...string) (string, error) {
	s := &script{}
	s.set("network", component.NetworkPath)
	s.set("pinned_network", component.PinnedNetworkPath)
	s.text.WriteString(h.begin(claimed, "clean", "plugin").text.String())
	s.call(function, args...)
	return h.run(ctx, s, nil)
}

// LeaveRoutes takes all of the routed plugin off the host. Pods that run keep their sandboxes, without a network.
func (h Host) LeaveRoutes(ctx context.Context) error {
	routes := []component.Name{component.Routes}
	if _, err := h.onNetworks(ctx, "close_network"); err != nil {
		return err
	}
	if err := h.Stop(ctx, routes); err != nil {
		return err
	}
	return h.Clean(ctx, routes, nil)
}

// RequireOtherNetwork fails until another plugin has written the CNI file that containerd takes.
func (h Host) RequireOtherNetwork(ctx context.Context) error {
	_, err := h.onNetworks(ctx, "require_other_network")
	return err
}

// SetNetworksAside renames the CNI files that would take pods from the routed plugin.
func (h Host) SetNetworksAside(ctx context.Context) error {
	_, err := h.onNetworks(ctx, "set_networks_aside")
	return err
}

// EndSandboxes has the kubelet make a new sandbox for each pod that has a network of its own. requireNew fails until
// it has.
func (h Host) EndSandboxes(ctx context.Context) (requireNew func(context.Context) error, err error) {
	ended, err := h.onNetworks(ctx, "end_sandboxes")
	return func(ctx context.Context) error {
		_, err := h.onNetworks(ctx, "require_sandboxes", ended)
		return err
	}, err
}
