package executor

import (
	"encoding/json"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestASecretIsMaskedHoweverItIsQuoted(t *testing.T) {
	const shows = `set -x; : "$S" "before${S}after"; copy=$S; export copy; sh -c ': "$1"' - "$S"; export -p | grep -a copy= -A 9 | grep -av PWD`
	for _, secret := range []string{
		"zork'frob", "'zork''frob'", `zork"$frob\`, "zork frob!#&<>", "zork\tfrob\x01\x1b", "zörk'fröb😀", "zork\xff'frob", "zork'\nfrob'", "zo\nrk\nfr\nob",
	} {
		asJSON := string(expect.Must(json.Marshal(strings.ToValidUTF8(secret, "\uFFFD"))))
		texts := []string{url.QueryEscape(secret), url.PathEscape(secret), asJSON}
		for _, shell := range [][]string{{"sh", "-c", shows}, {"bash", "-c", shows + `; set +x; printf '%q\n' "$S"`}} {
			for _, locale := range []string{"C", "C.UTF-8"} {
				command := exec.CommandContext(t.Context(), shell[0], shell[1:]...)
				command.Env = []string{"S=" + secret, "LC_ALL=" + locale, "PATH=/usr/bin:/bin"}
				texts = append(texts, string(expect.Must(command.CombinedOutput())))
			}
		}
		for _, text := range texts {
			masked := redact(text, map[string]string{"S": secret})
			if !strings.Contains(masked, "***") || strings.Contains(masked, "rk") || strings.Contains(masked, "fr") {
				t.Errorf("%q shows in:\n%s", secret, masked)
			}
		}
	}
}

func TestSecretsThatOverlapAreBothMasked(t *testing.T) {
	expect.Same(t, "a *** z", redact("a onetwothree z", map[string]string{"A": "onetwo", "B": "twothree"}))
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
