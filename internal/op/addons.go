package op

import (
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Addons applies and deletes Kubernetes objects.
type Addons struct {
	Apply []addon.Object
	Prune []state.Object
	// Inventory is the whole list afterwards.
	Inventory []state.Object
}

func (*Addons) Action(Target) Action { return "addons" }

func (*Addons) Effects(Target) Effects { return Effects{Sign: Changes} }

// Begin lists objects before they exist, so that none is ever left behind unknown.
func (o *Addons) Begin(_ Target, current *state.State) state.Change {
	objects, listed := slices.Clone(current.Objects), map[state.ObjectID]bool{}
	for _, object := range objects {
		listed[object.ObjectID] = true
	}
	for _, object := range o.Apply {
		if !listed[object.ObjectID] {
			objects = append(objects, state.Object{ObjectID: object.ObjectID, Addon: object.Addon, Keep: object.Keep})
		}
	}
	return state.Change{Objects: &objects, Hosts: o.dueForProof(current)}
}

// dueForProof has the control plane's Nodes show that names still resolve, after a change to CoreDNS.
func (o *Addons) dueForProof(current *state.State) map[string]*state.Host {
	if !slices.ContainsFunc(o.Apply, func(object addon.Object) bool { return object.Addon == addon.CoreDNS }) {
		return nil
	}
	due := map[string]*state.Host{}
	for name, host := range current.Hosts {
		if host.Node && host.Unproven == "" && host.Roles[spec.RoleControlPlane].Serves() {
			doubt(&host)
			due[name] = &host
		}
	}
	return due
}

func (o *Addons) Done(Target, *state.State, time.Time) state.Change {
	return state.Change{Objects: &o.Inventory}
}

func (o *Addons) Key() string {
	var key strings.Builder
	for _, object := range o.Apply {
		key.WriteString(object.Digest)
	}
	return key.String()
}
