// Package impact says what a plan disturbs. It goes by the effects of operations, and never by sentences.
// It decides nothing.
package impact

import (
	"cmp"
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Kind is how something is disturbed.
type Kind string

// The kinds, from the gravest.
const (
	APIOutage      Kind = "api-outage"
	DataDeleted    Kind = "delete-data"
	ObjectsDeleted Kind = "delete-objects"
	RoleRemoved    Kind = "remove-role"
	Drained        Kind = "drain"
	Rebooted       Kind = "reboot"
	Restarted      Kind = "restart"
	Interrupted    Kind = "interrupt"
	PodsReplaced   Kind = "replace-pods"
)

// Disturbance is one thing that is disturbed, on all the hosts where it is.
type Disturbance struct {
	Kind Kind `json:"kind"`
	// What is the component, the role or the data, or the cause of an outage.
	What  string   `json:"what,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
	// Names are those of objects, pods or OSDs.
	Names []string `json:"names,omitempty"`
	// Held is set where the work is not in the plan.
	Held obstacle.Kind `json:"held,omitempty"`
}

// List gathers disturbances. The zero value is empty.
type List struct {
	all []Disturbance
	// places finds an entry. listed keeps work that is planned from being listed again as held.
	places map[place]int
	listed map[subject]bool
}

type place struct {
	kind Kind
	what string
	held obstacle.Kind
}

type subject struct {
	kind       Kind
	what, host string
}

// Work is an operation that is planned or held.
type Work struct {
	// On is nil for work on the cluster, or on a machine that is no host any more.
	On *world.Host
	op.Target
	Op   op.Op
	Held obstacle.Kind
}

// Add notes what the work disturbs in the cluster as it will be by then.
func (l *List) Add(w *world.World, work Work) {
	effects := work.Op.Effects(work.Target)
	note := func(kind Kind, what string, names ...string) { l.note(place{kind, what, work.Held}, work.Host, names) }
	if work.APIServer == op.APIServerStops {
		effects.Restarts = append(slices.Clip(effects.Restarts), component.APIServer)
	}
	if cause := outage(w, work, effects); cause != "" {
		note(APIOutage, cause)
	} else if effects.Sign == op.Removes && servesEndpoint(w, work.On, work.Role) {
		note(APIOutage, endpointLost)
	}
	if effects.Deletes.What != "" {
		note(DataDeleted, effects.Deletes.What, effects.Deletes.Names...)
	}
	if effects.Sign == op.Removes && work.Role != "" {
		note(RoleRemoved, string(work.Role))
	}
	for _, name := range effects.Restarts {
		if name == component.System {
			// By its own name, it would read as a reboot.
			name = component.Name(name.Unit())
		}
		note(Restarted, string(name))
	}
	switch {
	case effects.Evicts:
		note(Drained, "")
		pods, _ := w.In.Seen.Pods[work.Host].Get()
		if names := pods.Unmanaged(); len(names) > 0 {
			note(DataDeleted, "pods that no controller brings back", names...)
		}
		if names := pods.WithEmptyDir(); len(names) > 0 {
			note(DataDeleted, "the emptyDir data of pods", names...)
		}
	case effects.TakesDown:
		note(Rebooted, "")
	case effects.Pauses != "":
		note(Interrupted, effects.Pauses)
	case effects.Disturbs() && len(effects.Restarts) == 0:
		note(Interrupted, "what the step "+string(work.Op.Action(work.Target))+" stops")
	}
}

// AddDeletion notes a loss that is on no host.
func (l *List) AddDeletion(what string) { l.note(place{kind: DataDeleted, what: what}, "", nil) }

func (l *List) note(at place, host string, names []string) {
	if l.places == nil {
		l.places, l.listed = map[place]int{}, map[subject]bool{}
	}
	if host != "" && l.listed[subject{at.kind, at.what, host}] {
		return
	}
	i, exists := l.places[at]
	if !exists {
		i, l.places[at] = len(l.all), len(l.all)
		l.all = append(l.all, Disturbance{Kind: at.kind, What: at.what, Held: at.held})
	}
	if host != "" {
		l.listed[subject{at.kind, at.what, host}] = true
		l.all[i].Hosts = append(l.all[i].Hosts, host)
	}
	l.all[i].Names = append(l.all[i].Names, names...)
}

// Sorted gives the gravest first.
func (l *List) Sorted() []Disturbance {
	order := []Kind{APIOutage, DataDeleted, ObjectsDeleted, RoleRemoved, Drained, Rebooted, Restarted, Interrupted}
	return slices.SortedStableFunc(slices.Values(l.all), func(a, b Disturbance) int {
		return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind))
	})
}

// AddLostAddress notes a floating address that the commit gives up.
func (l *List) AddLostAddress(w *world.World) {
	if address := w.In.State.Cluster.VirtualIP; address.IsValid() && address != w.Spec.API.VirtualIP {
		l.note(place{kind: APIOutage, what: "clients outside the cluster lose " + address.String()}, "", nil)
	}
}

const endpointLost = "clients outside the cluster lose api.endpoint"

// servesEndpoint reports whether this role of the host is what answers at api.endpoint.
func servesEndpoint(w *world.World, h *world.Host, role spec.Role) bool {
	if h == nil || w.State.Cluster.Phase != state.Running || !isEndpoint(w, h) {
		return false
	}
	return role == spec.RoleLoadBalancer || role == spec.RoleControlPlane && !h.Wants(spec.RoleLoadBalancer)
}

// outage says why the API is down during work with these effects, if it is.
func outage(w *world.World, work Work, effects op.Effects) string {
	h := work.On
	// Nodes no longer reach an API server that is to leave, once their proxies have been told.
	reached := func(other *world.Host) bool {
		return w.ServesAPI(other) && (other == h || w.PointedAt(other, spec.RoleControlPlane) || proxyIsBehind(w, h))
	}
	switch {
	case effects.StopsAPI && w.State.Cluster.Phase != state.RollingBack:
		return "every API server stops"
	// A drain only has the effects of what follows it, so that it waits with that.
	case h == nil || effects.Evicts:
	case effects.StopsMember && w.TooSmallToSpare(h):
		return "etcd has fewer than three members, and one stops"
	case !effects.TakesDown && !slices.Contains(effects.Restarts, component.APIServer) && work.APIServer == "":
	case servesAlone(w, h, spec.RoleControlPlane, reached):
		return "the only API server that works stops"
	case isEndpoint(w, h) && (effects.TakesDown || !h.HoldsRole(spec.RoleLoadBalancer)):
		return endpointLost
	case effects.TakesDown && servesAlone(w, h, spec.RoleLoadBalancer, runsBalancer):
		return "clients outside the cluster lose the only load balancer"
	}
	return ""
}

func proxyIsBehind(w *world.World, h *world.Host) bool {
	want, err := w.RendererFor(w.Layout, h.Machine(h.Record.Held()))(component.Proxy)
	return err != nil || h.Seen.Stamps[string(component.Proxy)].Digest != want.Digest()
}

func servesAlone(w *world.World, h *world.Host, role spec.Role, works func(*world.Host) bool) bool {
	serves := func(host *world.Host) bool { return host.Record.Roles[role].Serves() && works(host) }
	return serves(h) && !slices.ContainsFunc(w.Plane, func(other *world.Host) bool {
		return other != h && serves(other)
	})
}

func runsBalancer(h *world.Host) bool { return !h.Down(component.LoadBalancer) }

func isEndpoint(w *world.World, h *world.Host) bool {
	return w.Spec.API.Endpoint == h.Entry.Address || w.Spec.API.Endpoint == h.Entry.InternalAddress.String()
}

// Restarts reports whether putting a drift right takes a service down that runs.
func Restarts(drift component.Drift) bool {
	drift.Changed = true
	return drift.Interrupts()
}
