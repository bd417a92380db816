package hooks

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestTail(t *testing.T) {
	for text, want := range map[string]string{
		"":                   "",
		"\nshort\n":          "short",
		"0123456789abc":      "3456789abc",
		"ü123456789":         "123456789",
		"a\tb\r\nc":          "a\tb\nc",
		"\x1b[1ma\x00\u009b": "[1ma",
		"a\xffb":             "ab",
	} {
		expect.Same(t, want, tail(text, 10))
	}
}

func TestNoPartOfASecretShowsWhereOutputIsCutOrCleaned(t *testing.T) {
	secret := strings.Repeat("zork", 50)
	secrets := map[string]string{"S": secret}
	lines := strings.Repeat(secret+"\n", 100)
	for _, output := range []string{lines[len(lines)-readOutput:], "zo\x00" + secret[2:]} {
		if kept := keptOf(output, secrets); strings.Trim(kept, "*\n") != "" {
			t.Errorf("kept %q", kept)
		}
	}
}
