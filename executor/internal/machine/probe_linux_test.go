package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/facts"
)

func TestTheProbeTellsWhereTheLiveRoutesDifferFromTheirFile(t *testing.T) {
	table := filepath.Join(t.TempDir(), "routes")
	if err := os.WriteFile(table, []byte("own/24 .1\nright/24 .2\nwrong/24 .3\ndropped/24 .4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	comparison := regexp.MustCompile(`(?s)awk -v table=\S+( '.*?')`).
		FindStringSubmatch(probeScript(Question{}, facts.Host{}).text.String())[1]
	for file, want := range map[string][]string{
		table: {
			"missing-route dropped/24", "missing-route own/24", "missing-route wrong/24", "stray-route stray/24 .5",
			"stray-route wrong/24 .2",
		},
		table + ".gone": {"stray-route right/24 .2", "stray-route stray/24 .5", "stray-route wrong/24 .2"},
	} {
		command := exec.CommandContext(t.Context(), "sh", "-c", `awk -v table="$0"`+comparison, file)
		command.Stdin = strings.NewReader(
			"right/24 via .2 dev eth0\nwrong/24 via .2 dev eth0\nstray/24 via .5 dev eth0\n")
		output, err := command.CombinedOutput()
		got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(output)), "\n"))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("with %s: got %q, %v; want %q", file, got, err, want)
		}
	}
}
