package diff_test

import (
	"os/exec"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

// The linter sees only what a package imports itself.
func TestThePlannerLinksNothingThatReachesOut(t *testing.T) {
	linked := string(expect.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()))
	if !strings.Contains(linked, "keelson.dev/keelson/spec\n") {
		t.Fatalf("this is not the planner's list of packages:\n%s", linked)
	}
	for _, banned := range []string{
		"go-git", "x/crypto/ssh", "kustomize", "client-go/rest", "go.etcd.io", "statestore",
	} {
		if strings.Contains(linked, banned) {
			t.Errorf("the planner links %s", banned)
		}
	}
}
