//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/state"
)

func equal[Value comparable](t *testing.T, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// has is contains for Eventually.
func has(text, part string) error {
	if !strings.Contains(text, part) {
		return errors.New("not in:\n" + text)
	}
	return nil
}

// row is a host's line in the table that ends a pass.
func row(t *testing.T, pass state.Pass, name string) state.HostResult {
	t.Helper()
	i := slices.IndexFunc(pass.Hosts, func(host state.HostResult) bool { return host.Name == name })
	if i < 0 {
		t.Fatalf("%s is not in the table %+v", name, pass.Hosts)
	}
	return pass.Hosts[i]
}

// stepOf finds a step by its name, such as "add etcd cp-1" or "drain w-1".
func stepOf(t *testing.T, pass state.Pass, name string) state.StepResult {
	t.Helper()
	for _, step := range pass.Steps {
		if strings.Join(strings.Fields(fmt.Sprint(step.Action, " ", step.Role, " ", step.Host)), " ") == name {
			return step
		}
	}
	t.Fatalf("the pass has no step %q", name)
	return state.StepResult{}
}

// inOrder checks that each step had ended before the next began.
func inOrder(t *testing.T, pass state.Pass, names ...string) {
	t.Helper()
	for i := 1; i < len(names); i++ {
		before, after := stepOf(t, pass, names[i-1]), stepOf(t, pass, names[i])
		if after.Started.Sub(before.Started).Seconds() < before.Seconds {
			t.Fatalf("%q began before %q had ended", names[i], names[i-1])
		}
	}
}

func refusedBy(t *testing.T, pass state.Pass, guard string) {
	t.Helper()
	if len(pass.Steps) > 0 ||
		!slices.ContainsFunc(pass.Refusals, func(refusal state.Refusal) bool { return refusal.Guard == guard }) {
		t.Fatalf("want no step and a refusal by %s, got %+v and %+v", guard, pass.Steps, pass.Refusals)
	}
}

func except(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}
