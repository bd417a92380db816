package component

import "keelson.dev/keelson/internal/facts"

// ForgetReleases edits facts to what the probe would find once components are readied for an older release.
func ForgetReleases(host *facts.Host, names []Name) {
	for _, name := range names {
		if stamp, installed := host.Stamps[string(name)]; installed {
			host.Stamps[string(name)] = facts.Stamp{Paths: stamp.Paths, Health: stamp.Health}
		}
		delete(host.Units, name.Unit())
	}
}
