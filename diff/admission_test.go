package diff_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
)

// flash is an operation that the planner has never heard of.
type flash struct{ op.Label }

func (*flash) Action(op.Target) op.Action   { return "flash" }
func (*flash) Effects(op.Target) op.Effects { return op.Effects{Sign: op.Changes, Interrupts: true} }

func TestANewOperationObeysHoldsWindowsAndTheBudget(t *testing.T) {
	const window, budget = "window opens", "rollout.maxUnavailable is 2"
	for name, c := range map[string]struct {
		commands []string
		// steps gives each host that gets one with the hosts that it waits for, and held the words of each hold.
		steps, held []string
	}{
		"one host, then a batch": {nil, []string{"w-1 []", "w-2 [w-1]", "w-3 [w-1]", "w-4 [w-2 w-3]"}, nil},
		"a hold": {
			[]string{"host w-2 worker hold: true"}, []string{"w-1 []", "w-3 [w-1]", "w-4 [w-1]"},
			[]string{"hold: true"},
		},
		"a closed window": {
			[]string{`set maintenance {windows: [{start: "12:00", duration: 1h}]}`}, nil,
			[]string{window, window, window, window},
		},
		"a budget that is spent": {
			[]string{"cordon w-1", "cordon w-2"}, []string{"w-1 []", "w-2 [w-1]"}, []string{budget, budget},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario()
			created := []string{
				"set rollout {maxUnavailable: 2}", "host cp-1 etcd,controlplane",
				"host w-1,w-2,w-3,w-4 worker", "settle",
			}
			for _, command := range append(created, c.commands...) {
				expect.OK(t, s.command(command))
			}
			plan := diff.AddEverywhere(s.input(expect.Must(s.flags(nil))), &flash{})
			var steps []string
			for _, next := range plan.Steps {
				if !next.Hidden() {
					steps = append(steps, fmt.Sprint(next.Host, " ", hostsBefore(next)))
				}
			}
			expect.Same(t, c.steps, steps)
			if !slices.EqualFunc(plan.Held, c.held, func(h diff.Hold, words string) bool {
				return strings.Contains(h.Reason, words)
			}) {
				t.Errorf("held are %+v, want %q", plan.Held, c.held)
			}
		})
	}
}

func TestJoinsAndRepairsTakeTurnsWhereTheyMayDisturb(t *testing.T) {
	for action, commands := range map[op.Action][]string{
		"configure": {"edit w-1,w-2 /etc/containerd/config.toml"},
		"prepare":   {"set packages {loadbalancer: [keepalived]}", "host w-1,w-2 worker,loadbalancer"},
	} {
		s := newScenario()
		for _, command := range append([]string{
			`set registries [{name: docker.io, mirrors: ["https://mirror.example.com"]}]`,
			`set maintenance {windows: [{start: "12:00", duration: 1h}]}`,
			"host cp-1 etcd,controlplane", "host w-1,w-2 worker", "settle",
		}, commands...) {
			expect.OK(t, s.command(command))
		}
		var steps []string
		for _, next := range diff.Compute(s.input(expect.Must(s.flags(nil)))).Steps {
			if next.Action() == action {
				steps = append(steps, fmt.Sprint(next.Host, " ", hostsBefore(next)))
			}
		}
		expect.Same(t, []string{"w-1 []", "w-2 [w-1]"}, steps)
	}
}

func hostsBefore(s *step.Step) (hosts []string) {
	for _, need := range s.Needs {
		if need.Hidden() {
			hosts = append(hosts, hostsBefore(need)...)
		} else {
			hosts = append(hosts, need.Host)
		}
	}
	return hosts
}
