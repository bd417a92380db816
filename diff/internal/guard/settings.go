package guard

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// componentSettings judges the flags and config keys that spec's table marks as fixed or staged.
func componentSettings(c Change) (objections []Objection) {
	accepted, completed := c.State.Accepted, c.State.Completed
	// A new DNS domain is refused as such. The issuer follows it, and no stages would help.
	if accepted.Digest == c.Digest || accepted.Spec.Network.DNSDomain != c.Target.Network.DNSDomain {
		return nil
	}
	rolledOut := completed != nil && completed.Digest == accepted.Digest
	// The hosts may not have the accepted value: a recovery only guesses it, a rollout can fail, and the first
	// release accepted any change. The commit may then be the way back.
	reverts := completed != nil && completed.Digest == c.Digest
	doubtful := accepted.Recovered || reverts || accepted.Render == 0 && !rolledOut
	joined := joinedNodes(c)
	for _, change := range c.Target.SettingChanges(accepted.Spec, func(host string) bool { return !joined[host] }) {
		if change.Hazard == spec.IssuedChanges && rolledOut {
			continue
		}
		objection := settingObjection(change)
		if doubtful && !objection.Approvable {
			objection.Approvable = true
			objection.Message += " The state cannot tell which value the hosts run with: if it is the new one, approve."
		}
		objections = append(objections, objection)
	}
	return objections
}

// joinedNodes are the hosts that may run pods now, and that the commit leaves on the same system.
func joinedNodes(c Change) map[string]bool {
	joined := map[string]bool{}
	for _, h := range c.Hosts {
		active := func(role spec.Role) bool {
			return role != spec.RoleLoadBalancer && h.Record.Roles[role] == state.Active
		}
		if h.Wanted != nil && !h.Blank && !h.reimaged() && slices.ContainsFunc(spec.Roles(), active) {
			joined[h.Entry.Name] = true
		}
	}
	return joined
}

func settingObjection(change spec.SettingChange) Objection {
	objection := Objection{
		Guard:      "live-tokens",
		Approvable: change.Hazard != spec.FixedChanges && change.Hazard != spec.StageSkipped,
		Subjects:   []string{fmt.Sprintf("%s %s: %s→%s", change.Component, change.Name, change.From, change.To)},
	}
	var advice string
	switch change.Hazard {
	case spec.FixedChanges:
		objection.Guard = "immutable"
		remedy := "Put it back, or create a new cluster with its own state."
		if change.Component == spec.ComponentKubelet {
			remedy = "Put it back, or change it as a host is reimaged, or removed and added again."
		}
		advice = "It is fixed at creation, since " + change.Why + ". " + remedy
	case spec.FixedConverges:
		objection.Guard = "immutable"
		advice = "The hosts disagree on it, and with the wrong value " + change.Why + ". Check the value, and approve."
	case spec.StageSkipped:
		advice = "In one step, " + change.Why + ". Take a commit for each stage: " + change.Stages + "."
	case spec.ValueDropped:
		advice = "Tokens that rely on the old value stop working. Pods renew theirs within an hour, " +
			"unless they ask for longer ones; those made by hand are never renewed. Approve once none is in use."
	case spec.IssuedChanges:
		advice = "The previous commit is not complete, so an API server may still reject new tokens. " +
			"Let that commit finish first, or approve."
	}
	objection.Message = fmt.Sprintf("%s's %s changes from %q to %q on %s. %s",
		change.Component, change.Name, change.From, change.To, List(change.Hosts), advice)
	return objection
}
