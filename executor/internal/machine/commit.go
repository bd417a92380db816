package machine

import (
	"context"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
)

// Commit records on the host that the changes have passed their health checks.
func (h Host) Commit(ctx context.Context, changes []Change, keys *pki.Keys, now time.Time) error {
	if awaited := slices.DeleteFunc(slices.Clone(changes), Change.Proven); len(awaited) > 0 {
		s := h.begin(claimed, "install")
		if reloadIsDue(awaited, h.Facts()) {
			s.call("systemctl daemon-reload")
		}
		s.commit(awaited, h.Facts())
		if err := h.do(ctx, s); err != nil {
			return err
		}
	}
	h.edit(func(host *facts.Host) {
		for _, change := range changes {
			change.Settle(host, keys, now)
			if len(change.Before) > 0 {
				host.CPUPolicy, host.MemoryPolicy = "", ""
			}
		}
	})
	return nil
}

func (s *script) commit(changes []Change, have facts.Host) {
	var restarted, saved []string
	for _, change := range changes {
		if change.Restart {
			restarted = append(restarted, change.Name.Unit())
		}
	}
	if len(restarted) > 0 {
		s.call("require_running", restarted...)
	}
	for _, change := range changes {
		name := string(change.Name)
		released := obsolete(change, have.Stamps[name])
		if len(released) > 0 {
			s.call("release_paths", append([]string{stampDir + name}, released...)...)
		}
		s.put(stampDir+name, 0o644, stampText(change, change.Digest(), nil))
		if len(released) > 0 {
			// The next component may let go of the same file, and must see that this one has.
			s.call("publish")
		}
		if _, installed := have.Stamps[name]; installed {
			saved = append(saved, component.WorkDir+"/previous/"+name)
		}
	}
	s.call("publish")
	if len(saved) > 0 {
		s.call("rm -f", saved...)
	}
}

// RollBack puts back the files with which a component last ran well, and reports whether there were any.
func (h Host) RollBack(ctx context.Context, name component.Name) (bool, error) {
	s := h.begin(claimed, "install")
	s.grace = swapGrace
	s.call("roll_back", string(name), name.Unit())
	output, err := h.run(ctx, s, nil)
	return strings.Contains(output, "restored"), err
}

// LeftOnTrial reports whether a change of the component was cut short, and can be put back.
func (h Host) LeftOnTrial(ctx context.Context, name component.Name) bool {
	if h.Facts().Stamps[string(name)].Digest != "" {
		return false
	}
	s := &script{}
	s.call("test -f", component.WorkDir+"/previous/"+string(name))
	return h.do(ctx, s) == nil
}
