package machine

import (
	"context"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
)

// ForgetReleases makes stopped components due, at whichever version they are rendered with next.
func (h Host) ForgetReleases(ctx context.Context, names []component.Name) error {
	s := h.begin(claimed, "downgrade")
	// A power cut must not bring back the links that would start them at boot.
	s.call("sync -f /etc/systemd/system")
	for _, name := range names {
		s.call("forget_release", string(name))
	}
	s.call("publish")
	if err := h.do(ctx, s); err != nil {
		return err
	}
	h.edit(func(host *facts.Host) { component.ForgetReleases(host, names) })
	return nil
}
