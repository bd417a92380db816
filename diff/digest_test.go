package diff_test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"testing"

	"keelson.dev/keelson/diff"
)

var digested = flag.Uint64("digest", 20, "how many histories TestPlansAreDeterministic digests")

// With -v and -digest, it shows whether a change to the planner's code has changed any plan.
func TestPlansAreDeterministic(t *testing.T) {
	digest := digestOfPlans(t, *digested)
	t.Logf("the digest of %d histories is %s", *digested, digest)
	if !testing.Verbose() && digestOfPlans(t, *digested) != digest {
		t.Error("the same histories gave other plans")
	}
}

func digestOfPlans(t *testing.T, count uint64) string {
	hash, known := sha256.New(), newMemo()
	for seed := uint64(1); seed <= count; seed++ {
		h := known.history(seed)
		h.compute = func(in diff.Input) *diff.Plan {
			plan := h.plan(in)
			fmt.Fprintln(hash, plan.ID, stepLines(plan), encode(t, plan.Intent), encode(t, plan.Hosts),
				encode(t, in.State))
			for _, s := range plan.Steps {
				fmt.Fprintln(hash, s.Work, s.Absent, s.Roles, s.Pre, s.Post, s.Machine.Roles)
			}
			return plan
		}
		live := (*history).live
		if seed%10 == 0 {
			live = (*history).liveWithCeph
		}
		if err := live(h); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}
