package machine

import "context"

// Renew writes a change's certificates, and restarts its unit if that runs.
func (h Host) Renew(ctx context.Context, change Change) error {
	s := h.begin(claimed, "install")
	s.putFiles(change)
	s.call("publish")
	s.grace = swapGrace
	s.restart("try-restart", change)
	return h.do(ctx, s)
}
