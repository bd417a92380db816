package diff_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
)

func TestSimulationWithOldStates(t *testing.T) {
	simulate(t, max(1, *histories/5), (*history).liveWithOldStates)
}

func TestSimulationWithOldDisks(t *testing.T) {
	simulate(t, max(1, *histories/5), (*history).liveWithOldDisks)
}

// liveWithOldStates keeps copies of the state, some from the middle of a pass, and runs passes from any of them.
// A copy that no host contradicts goes its own way, and so forks.
func (h *history) liveWithOldStates() error {
	var copies []stateCopy
	h.midPass = func() {
		if h.chance(3) {
			copies = append(copies, h.copyState())
		}
	}
	h.calm = true
	for round := range 8 {
		if round > 1 && h.chance(60) {
			i := h.random.IntN(len(copies))
			h.note("use copy %d of the state", i)
			copies[i] = h.useState(copies[i])
			if accepted := h.state.Accepted; accepted != nil && h.chance(50) {
				h.commit(h.files[accepted.Digest])
			}
		}
		err := h.passAtRandom()
		if _, fenceFailed := errors.AsType[fenceBreach](err); err != nil && (fenceFailed || round < 2) {
			return err
		} else if err != nil {
			// A fork that no host could contradict has changed a cluster that it does not know.
			return nil //nolint:nilerr // The fence did all that it could.
		}
		copies, h.calm = append(copies, h.copyState()), false
		h.meddle()
		h.cutOffSome()
	}
	return nil
}

// cutOffSome makes forks likely: a copy that reaches only some hosts may find none that is ahead.
func (h *history) cutOffSome() {
	partition := h.chance(30)
	for _, address := range slices.Sorted(maps.Keys(h.machines)) {
		h.at(address).noSSH = partition && h.chance(60)
	}
}

// liveWithOldDisks puts one machine's disk back to how it was some rounds ago, and then lets the cluster recover.
func (h *history) liveWithOldDisks() error {
	h.calm = true
	var disks []*machine
	for range 2 + h.random.IntN(2) {
		if err := h.passAtRandom(); err != nil {
			return err
		}
		disks = append(disks, h.at(oneOf(h, h.file.hosts...).address).copyDisk())
		h.edit()
	}
	earlier := oneOf(h, disks...)
	// The disk of a machine that has been cleaned since is that of a stranger.
	if m := h.at(earlier.address.String()); m.installs == earlier.installs && earlier.disk.Marker != nil {
		h.note("rewind %s", m.address)
		h.rewind(m, earlier)
	}
	h.calm = false
	if err := h.passAtRandom(); err != nil {
		return err
	}
	return h.converge()
}

func TestSimulationFindsABrokenFence(t *testing.T) {
	known := newMemo()
	for _, test := range []struct {
		broken, want string
		live         func(*history) error
	}{
		{"Fence", "has heard from another copy", (*history).liveWithOldStates},
		{"Nonces", "has heard from another copy", (*history).liveWithOldStates},
		{"Rewound", "starts a member on an old disk", (*history).liveWithOldDisks},
	} {
		t.Run(test.broken, func(t *testing.T) {
			for seed := uint64(1); seed <= 2000; seed++ {
				h := known.history(seed)
				h.compute = func(in diff.Input) *diff.Plan { return diff.ComputeWith(in, h.render, test.broken) }
				if err := survive(h, test.live); err != nil && strings.Contains(err.Error(), test.want) {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Errorf("no history ended in %q", test.want)
		})
	}
}
