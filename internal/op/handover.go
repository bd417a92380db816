package op

import (
	"fmt"
	"time"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/state"
)

const actionHandover Action = "handover"

// PlaceKubeProxy keeps the old installer's DaemonSet off some Nodes, and lets it back onto others.
type PlaceKubeProxy struct {
	defaults
	Off, Back []string
}

func (*PlaceKubeProxy) Action(Target) Action { return actionHandover }

func (*PlaceKubeProxy) Effects(Target) Effects { return Effects{Sign: Changes} }

func (o *PlaceKubeProxy) Key() string { return fmt.Sprint(o.Off, o.Back) }

// TakeOverDNS turns the old installer's CoreDNS into the built-in one.
type TakeOverDNS struct {
	defaults
	Objects []addon.Object
}

func (*TakeOverDNS) Action(Target) Action { return actionHandover }

func (*TakeOverDNS) Effects(Target) Effects { return Effects{Sign: Changes} }

// Done lists the objects that the runner has not listed, which in a plan is all of them.
func (o *TakeOverDNS) Done(_ Target, current *state.State, _ time.Time) (change state.Change) {
	inventory := current.Inventory()
	for _, object := range o.Objects {
		if _, listed := inventory[object.ObjectID]; !listed {
			change.Inventory.Put = append(change.Inventory.Put, TakenOver(object, ""))
		}
	}
	return change
}

// TakenOver is the entry of an object that is Keelson's from now on, as if it had created it, and is due to be applied.
func TakenOver(object addon.Object, uid string) state.Object {
	return state.Object{ObjectID: object.ObjectID, Addon: object.Addon, Origin: state.Created, UID: uid}
}

// RemoveInstaller deletes what the old installer has left in the Kubernetes API.
type RemoveInstaller struct {
	defaults
	// Addons are the objects of the commit, which stay.
	Addons map[state.ObjectID]bool
}

func (*RemoveInstaller) Action(Target) Action { return actionHandover }

func (*RemoveInstaller) Effects(Target) Effects { return Effects{Sign: Removes} }

// Withdraw takes out of the Kubernetes API what an adoption has put there. The commit's add-ons stay.
type Withdraw struct{ defaults }

func (*Withdraw) Action(Target) Action { return actionHandover }

func (*Withdraw) Effects(Target) Effects { return Effects{Sign: Removes} }

// Objects are the built-in ones that Keelson has created.
func (*Withdraw) Objects(current *state.State) (ids []state.ObjectID) {
	for _, entry := range current.Objects {
		if entry.Addon == addon.Keelson && entry.Origin != state.Adopted {
			ids = append(ids, entry.ObjectID)
		}
	}
	return ids
}

func (o *Withdraw) Done(_ Target, current *state.State, _ time.Time) state.Change {
	return state.Change{Inventory: state.InventoryEdit{Drop: o.Objects(current)}}
}
