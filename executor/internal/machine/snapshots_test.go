package machine

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestOnlyADamagedDescriptionIsToBeMovedAway(t *testing.T) {
	const move, upgrade = "move it away", "use a newer Keelson"
	for description, want := range map[string]string{
		`{"formatVersion": 99}`: upgrade, `{"formatVersion": 1}`: move, `{"formatV`: move,
	} {
		_, err := parseSnapshot("4096 1 :00 :" + base64.StdEncoding.EncodeToString([]byte(description)) + " nightly")
		if err == nil || !strings.HasPrefix(err.Error(), "nightly.json: ") {
			t.Fatalf("with %s: got %v", description, err)
		}
		for _, advice := range []string{move, upgrade} {
			if strings.Contains(err.Error(), advice) != (advice == want) {
				t.Errorf("with %s: got %q, want only the advice %q", description, err, want)
			}
		}
	}
}
