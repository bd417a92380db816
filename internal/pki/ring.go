package pki

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Ring is a key with those that come before and after it in a rotation.
type Ring struct {
	// Current signs or encrypts.
	Current Key `json:"current"`
	// Next is trusted, and becomes Current once every host trusts it.
	Next *Key `json:"next,omitempty"`
	// Previous is trusted until nothing that it signed or encrypted is in use.
	Previous *Key `json:"previous,omitempty"`
	// Retired keys are kept for older snapshots.
	Retired []Key `json:"retired,omitempty"`
}

// Trusted lists the keys that are accepted, the current one first.
func (r Ring) Trusted() []Key {
	keys := []Key{r.Current}
	for _, key := range []*Key{r.Next, r.Previous} {
		if key != nil {
			keys = append(keys, *key)
		}
	}
	return keys
}

// All is Trusted, and then the retired keys.
func (r Ring) All() []Key { return append(r.Trusted(), r.Retired...) }

// TrustsInherited reports whether what another installer has issued is still accepted.
func (r Ring) TrustsInherited() bool { return slices.ContainsFunc(r.Trusted(), isInherited) }

func isInherited(key Key) bool { return key.Inherited }

// Bundle is the public half of every trusted key. Its order does not depend on
// which one signs, so that the switch restarts nothing that only verifies.
func (r Ring) Bundle() []byte {
	keys := r.Trusted()
	slices.SortFunc(keys, func(a, b Key) int { return strings.Compare(a.ID, b.ID) })
	var bundle []byte
	for _, key := range keys {
		bundle = append(bundle, key.Public...)
	}
	return bundle
}

// Stage is how far a rotation has come.
type Stage int

// The stages.
const (
	Settled Stage = iota
	// Introducing spreads trust in the new key while the old one is used.
	Introducing
	// Switching uses the new key while the old one is still trusted.
	Switching
)

// Stage tells where the ring stands.
func (r Ring) Stage() Stage {
	switch {
	case r.Next != nil:
		return Introducing
	case r.Previous != nil:
		return Switching
	}
	return Settled
}

// Rotating lists the purposes whose rotation is under way.
func (k *Keys) Rotating() []Purpose {
	return slices.DeleteFunc(Purposes(), func(purpose Purpose) bool { return k.Rings[purpose].Stage() == Settled })
}

func (k *Keys) successor() *Keys {
	next := *k
	next.Generation++
	next.Rings = maps.Clone(k.Rings)
	return &next
}

// Rotate starts the rotation of these keys, or with none, of all leaves. A key
// that is already being rotated goes on as it is.
func (k *Keys) Rotate(request string, purposes []Purpose, now time.Time) (*Keys, error) {
	next := k.successor()
	next.Request = request
	if len(purposes) == 0 {
		next.LeafEpoch++
	}
	for _, purpose := range purposes {
		ring := next.Rings[purpose]
		if ring.Stage() != Settled {
			continue
		}
		key, err := newKey(purpose, now)
		if err != nil {
			return nil, err
		}
		ring.Next = &key
		next.Rings[purpose] = ring
	}
	return next, nil
}

// Advance moves every rotation on by one stage.
func (k *Keys) Advance() *Keys {
	next := k.successor()
	for purpose, ring := range k.Rings {
		switch ring.Stage() {
		case Introducing:
			next.Rings[purpose] = Ring{Current: *ring.Next, Previous: &ring.Current, Retired: ring.Retired}
		case Switching:
			next.Rings[purpose] = Ring{
				Current: ring.Current, Retired: append(slices.Clone(ring.Retired), *ring.Previous),
			}
		case Settled:
		}
	}
	return next
}

// Abandon drops new keys that nothing uses yet. It returns the same keys where there are none.
func (k *Keys) Abandon(purposes []Purpose) *Keys {
	next, abandoned := k.successor(), false
	for _, purpose := range purposes {
		if ring := next.Rings[purpose]; ring.Stage() == Introducing {
			ring.Next = nil
			next.Rings[purpose], abandoned = ring, true
		}
	}
	if !abandoned {
		return k
	}
	return next
}
