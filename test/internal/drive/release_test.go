package drive

import (
	"strings"
	"testing"
)

func TestBuildReleaseSaysHowToGetAMissingCommit(t *testing.T) {
	missing := strings.Repeat("1", 40)
	_, err := BuildRelease(missing)
	if err == nil || !strings.Contains(err.Error(), missing) ||
		!strings.Contains(err.Error(), "git fetch --unshallow") {
		t.Fatalf("got %v, want the commit and the remedy", err)
	}
}
