package guard

import (
	"maps"
	"slices"
)

// brokenLogin keeps a login that works from being replaced by one that does not, which would end all repairs.
func brokenLogin(c Change) []Objection {
	names := slices.Sorted(maps.Keys(c.BrokenLogins))
	if len(names) == 0 {
		return nil
	}
	return refuse("login", names,
		"The commit's ssh.user or ssh.bastion does not get in to %s, and the accepted one does. On %s: %s. "+
			"Correct the commit, or set up the new login on the hosts first.",
		List(names), names[0], c.BrokenLogins[names[0]])
}
