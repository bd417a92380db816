package configure

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// DropFormerAddress takes a floating address out of the certificates of the hosts that have given it up in this plan.
func DropFormerAddress(b *graph.Builder) {
	for _, h := range b.Plane {
		former := h.Found.System.VirtualIP
		if !former.IsValid() || former == h.Seen.System.VirtualIP || h.Presence != world.Ours ||
			!h.Active(spec.RoleControlPlane) || !b.PointedAt(h, spec.RoleControlPlane) {
			continue
		}
		drifts := converge.PermittedDrifts(b, h, []component.Name{component.APIServer})
		restartControlPlane(b, h, drifts)
	}
}
