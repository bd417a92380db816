package spec

import "slices"

// Hook is a script that runs around an event, once for each host that it matches.
type Hook struct {
	Name string `json:"name"`
	When Event  `json:"when"`
	// Roles limits the hook to hosts for which the event concerns one of them.
	Roles []Role `json:"roles,omitempty"`
	// Run is the script's text, and Script a file of the same commit. Exactly one is set.
	Run       string           `json:"run,omitempty"`
	Script    string           `json:"script,omitempty"`
	Where     HookPlace        `json:"where,omitempty"`
	Timeout   Duration         `json:"timeout,omitzero"`
	OnFailure FailurePolicy    `json:"onFailure,omitempty"`
	Env       map[string]Value `json:"env,omitempty"`
}

// Matches reports whether the hook runs for an event that concerns these roles.
func (h Hook) Matches(event Event, roles []Role) bool {
	concerned := func(role Role) bool { return slices.Contains(roles, role) }
	return h.When == event && (len(h.Roles) == 0 || slices.ContainsFunc(h.Roles, concerned))
}

// Event is a moment at which hooks run.
type Event string

// The events.
const (
	PreCreate   Event = "pre-create"
	PostCreate  Event = "post-create"
	PreDestroy  Event = "pre-destroy"
	PostDestroy Event = "post-destroy"
	PreJoin     Event = "pre-join"
	PostJoin    Event = "post-join"
	PreRemove   Event = "pre-remove"
	PostRemove  Event = "post-remove"
	PreUpgrade  Event = "pre-upgrade"
	PostUpgrade Event = "post-upgrade"
	Reimage     Event = "reimage"
)

// HookPlace is where a hook runs.
type HookPlace string

// The places.
const (
	OnHost HookPlace = "host"
	Local  HookPlace = "local"
)

// FailurePolicy is what a failing hook does to its step.
type FailurePolicy string

// The failure policies.
const (
	Fail FailurePolicy = "fail"
	Warn FailurePolicy = "warn"
)
