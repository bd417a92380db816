package op

import (
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/addon"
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
	return state.Change{Objects: &objects}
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
