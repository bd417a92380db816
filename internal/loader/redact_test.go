package loader

import (
	"fmt"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestAnErrorOfKustomizeShowsNoEscapedOrOverlappingSecret(t *testing.T) {
	var known secrets
	known.add(`a=hun"ter2`, "b=left-middle", "c=middle-right")
	expect.Same(t, `bad "***" in ***`, known.redact(fmt.Errorf("bad %q in left-middle-right", `hun"ter2`)))
}
