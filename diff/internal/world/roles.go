package world

import (
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// Count gives a number with its noun, as in "2 hosts".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Lacks lists the roles that a host must join with.
func (w *World) Lacks(h *Host) []spec.Role {
	return RolesWhere(func(role spec.Role) bool {
		if !h.Wants(role) {
			return false
		}
		if role == spec.RoleEtcd && h.Presence == Ours {
			if member, listed := w.Member(h); !h.Seen.EtcdData || member.Learner || !listed && w.Etcd.HasQuorum() {
				return true
			}
		}
		return !h.Active(role) || h.Presence == Blank
	})
}

// Components lists what a host runs for the roles that it has joined with. It leaves out the floating address, which
// has an order of its own among the hosts. An inherited host has none.
func (w *World) Components(h *Host) []component.Name {
	if h.Record.Inherited() {
		return nil
	}
	return slices.DeleteFunc(w.Names(h, h.ActiveRoles()), func(name component.Name) bool {
		return name == component.VirtualIP
	})
}

// Only keeps the names that are among those of a group.
func Only(names []component.Name, group ...component.Name) []component.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name component.Name) bool {
		return !slices.Contains(group, name)
	})
}

// Without keeps the names that are not among those of a group.
func Without(names []component.Name, group ...component.Name) []component.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name component.Name) bool {
		return slices.Contains(group, name)
	})
}

// InPlane reports whether any of the roles is more than a worker.
func InPlane(roles []spec.Role) bool {
	return slices.ContainsFunc(roles, func(role spec.Role) bool { return role != spec.RoleWorker })
}

// RolesWhere lists roles in the order in which they come up.
func RolesWhere(keep func(spec.Role) bool) []spec.Role {
	return slices.DeleteFunc(spec.Roles(), func(role spec.Role) bool { return !keep(role) })
}

// HasHooks reports whether the event runs a hook on a host with these roles.
func (w *World) HasHooks(roles []spec.Role, event spec.Event) bool {
	return slices.ContainsFunc(w.Spec.Hooks, func(hook spec.Hook) bool { return hook.Matches(event, roles) })
}

// RoleList joins roles with commas.
func RoleList(roles []spec.Role) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(roles), " ", ", "), "[]")
}

// GoingDown lists roles in the order in which they leave.
func GoingDown(roles []spec.Role) []spec.Role {
	roles = slices.Clone(roles)
	slices.Reverse(roles)
	return roles
}
