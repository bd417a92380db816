package state

import "slices"

// ObjectID names a Kubernetes object.
type ObjectID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (id ObjectID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Is reports whether the object is of this kind.
func (id ObjectID) Is(group, kind string) bool { return id.Group == group && id.Kind == kind }

// Origin says who made an object or a release. It is empty where that is not known.
type Origin string

// The origins. Keelson deletes only what it has created.
const (
	Created Origin = "created"
	Adopted Origin = "adopted"
)

// Object is one object of an add-on.
type Object struct {
	ObjectID
	Addon string `json:"addon"`
	// Digest is that of the manifest that was applied, and empty while it is being applied. In a release, it is that of
	// the rendering without a cluster, and empty for an object that such a rendering lacks.
	Digest string `json:"digest,omitempty"`
	// Fields is a digest of the fields that Keelson owned after applying it.
	Fields string `json:"fields,omitempty"`
	// Keep lets the object stay in the cluster when it leaves the commit.
	Keep   bool   `json:"keep,omitempty"`
	Origin Origin `json:"origin,omitempty"`
	// Inferred is set where the origin was told from the field managers, with no record of what Keelson overwrote.
	Inferred bool   `json:"inferred,omitempty"`
	UID      string `json:"uid,omitempty"`
	// Failed is set on a Job that was seen to fail, since that may then expire.
	Failed bool `json:"failed,omitempty"`
	// Release is set while the object is part of one. APIVersion is the one in which a release has last applied it.
	Release    ReleaseID `json:"release,omitempty"`
	APIVersion string    `json:"apiVersion,omitempty"`
	Traits
}

// Traits are what a manifest says of its object's end.
type Traits struct {
	// Expires is set on a Job that Kubernetes deletes once it has run.
	Expires bool `json:"expires,omitempty"`
	// OwnsClaims is set on a StatefulSet whose volume claims are deleted with it, and ShedsClaims on one that deletes
	// them when it is scaled down to the number that it gives. Replicas is that number.
	OwnsClaims  bool `json:"ownsClaims,omitempty"`
	ShedsClaims bool `json:"shedsClaims,omitempty"`
	Replicas    int  `json:"replicas,omitempty"`
}

// InventoryEdit changes some of the state's objects. Add-ons run side by side, so none may write them all.
type InventoryEdit struct {
	Put  []Object   `json:"put,omitempty"`
	Drop []ObjectID `json:"drop,omitempty"`
}

// IsZero reports whether it edits nothing.
func (e InventoryEdit) IsZero() bool { return len(e.Put)+len(e.Drop) == 0 }

func (e InventoryEdit) applyTo(objects []Object) []Object {
	objects = slices.Clone(objects)
	place := make(map[ObjectID]int, len(objects))
	for i, object := range objects {
		place[object.ObjectID] = i
	}
	for _, object := range e.Put {
		if i, listed := place[object.ObjectID]; listed {
			objects[i] = object
		} else {
			place[object.ObjectID] = len(objects)
			objects = append(objects, object)
		}
	}
	for _, id := range e.Drop {
		delete(place, id)
	}
	return slices.DeleteFunc(objects, func(object Object) bool {
		_, stays := place[object.ObjectID]
		return !stays
	})
}

// Inventory indexes the objects.
func (s *State) Inventory() map[ObjectID]Object {
	index := make(map[ObjectID]Object, len(s.Objects))
	for _, object := range s.Objects {
		index[object.ObjectID] = object
	}
	return index
}
