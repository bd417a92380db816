package diff_test

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"keelson.dev/keelson/diff"
)

var (
	histories = flag.Uint64("histories", 2000, "how many histories the simulation runs")
	firstSeed = flag.Uint64("seed", 1, "the seed of the simulation's first history")
)

const (
	// A run tells of its progress after so many histories.
	progressEvery = 10_000
	// One seed in so many also checks all that the memo gives it.
	auditEvery = 200
)

func TestSimulation(t *testing.T) { simulate(t, *histories, (*history).live) }

func TestSimulationWithCeph(t *testing.T) {
	simulate(t, max(1, *histories/10), (*history).liveWithCeph)
}

// simulate reports each failure at once, and the first with its story.
func simulate(t *testing.T, count uint64, live func(*history) error) {
	// Nearly all that a history allocates is garbage by its end.
	defer debug.SetGCPercent(debug.SetGCPercent(250))
	var taken, finished, failed atomic.Uint64
	var workers sync.WaitGroup
	began := time.Now()
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			known := newMemo()
			for i := taken.Add(1); i <= count; i = taken.Add(1) {
				seed := *firstSeed + i - 1
				known.audit = seed%auditEvery == 0
				if err := survive(known.history(seed), live); err != nil {
					if failed.Add(1) == 1 {
						replay := newHistory(seed)
						_ = survive(replay, live)
						t.Log(strings.Join(replay.lines, "\n"))
					}
					t.Errorf("-seed %d -histories 1: %v", seed, err)
				}
				if done := finished.Add(1); done%progressEvery == 0 {
					t.Logf("%d of %d histories, %d failed, in %s",
						done, count, failed.Load(), time.Since(began).Round(time.Second))
				}
			}
		})
	}
	workers.Wait()
}

// survive makes a panic the failure of one history.
func survive(h *history, live func(*history) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return live(h)
}

func TestSimulationFindsABrokenQuorumCheck(t *testing.T) {
	known := newMemo()
	for check, want := range map[string]string{
		"CanAdd":     "it adds a member while one is down",
		"CanRemove":  "its removal loses quorum",
		"CanRestart": "its restart loses quorum",
	} {
		t.Run(check, func(t *testing.T) {
			for seed := uint64(1); seed <= 2000; seed++ {
				h := known.history(seed)
				h.compute = func(in diff.Input) *diff.Plan { return diff.ComputeWith(in, h.render, check) }
				if err := survive(h, (*history).live); err != nil && strings.Contains(err.Error(), want) {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Errorf("no history ended in %q", want)
		})
	}
}
