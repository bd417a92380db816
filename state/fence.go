package state

import (
	"maps"
	"slices"

	"keelson.dev/keelson/spec"
)

// noncesKept is how many earlier epochs a state can vouch for. A host that is further behind was merely not touched.
const noncesKept = 200

// Fence is what tells this copy of the state from older ones, and from copies that went another way.
type Fence struct {
	Epoch Epoch `json:"epoch"`
	// Earlier holds the nonces of the serials just before the epoch's, the oldest first.
	Earlier []string `json:"earlier,omitempty"`
	// Sealed is set while the state has not changed since the epoch was issued, and no step has run under it.
	// Only then is every copy with this epoch as good as this one.
	Sealed bool `json:"sealed,omitempty"`
	// Reached holds the newest serial that each etcd host is known to have stored.
	Reached map[string]uint64 `json:"reached,omitempty"`
}

// Next returns the fence with a new epoch, whose serial it sets.
func (f Fence) Next(epoch Epoch) Fence {
	if f.Epoch.Serial > 0 {
		f.Earlier = slices.Concat(f.Earlier[max(0, len(f.Earlier)-noncesKept+1):], []string{f.Epoch.Nonce})
	}
	epoch.Serial = f.Epoch.Serial + 1
	f.Epoch, f.Sealed = epoch, false
	return f
}

// Admits reports whether a host with this epoch has heard only from this copy of the state, as far as can be told.
func (f Fence) Admits(held Epoch) bool {
	if held.Serial >= f.Epoch.Serial {
		return held.Same(f.Epoch)
	}
	behind := f.Epoch.Serial - held.Serial
	return behind > uint64(len(f.Earlier)) || f.Earlier[uint64(len(f.Earlier))-behind] == held.Nonce
}

// Reach notes that these hosts have stored the epoch. It keeps only etcd hosts.
func (s *State) Reach(names []string) Change {
	fence := s.Fence
	fence.Reached = map[string]uint64{}
	maps.Copy(fence.Reached, s.Fence.Reached)
	for _, name := range names {
		fence.Reached[name] = fence.Epoch.Serial
	}
	maps.DeleteFunc(fence.Reached, func(name string, _ uint64) bool { return s.Hosts[name].Roles[spec.RoleEtcd] == "" })
	if maps.Equal(fence.Reached, s.Fence.Reached) {
		return Change{}
	}
	return Change{Fence: &fence}
}
