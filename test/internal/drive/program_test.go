package drive

import (
	"io"
	"log"
	"os"
	"strings"
	"testing"
)

func TestARaceReportFailsAStoryThatChecksNothing(t *testing.T) {
	for _, report := range []string{"", "WARNING: DATA RACE"} {
		err := Run(t.Context(), log.New(io.Discard, "", 0), func(story T) {
			c := &Cluster{T: story}
			c.initDirectories()
			if _, path, _ := strings.Cut(c.RaceVariable(), ` log_path="`); report != "" {
				c.Must(os.WriteFile(strings.TrimSuffix(path, `"`)+".42", []byte(report), 0o600))
			}
		})
		if (err == nil) != (report == "") || err != nil && !strings.Contains(err.Error(), "process 42:\n"+report) {
			t.Errorf("with the report %q, the story ended with %v", report, err)
		}
	}
}
