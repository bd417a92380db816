//go:build lab

package metrics

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// installPromtool unpacks Debian's into the user's cache directory. It needs the network only once.
func installPromtool(t *testing.T) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cache, err := os.UserCacheDir()
	must(err)
	promtool := filepath.Join(cache, "keelson-test", "promtool")
	if _, err := os.Stat(promtool); err == nil {
		return promtool
	}
	scratch := filepath.Join(filepath.Dir(promtool), "install-"+strconv.Itoa(os.Getpid()))
	must(os.MkdirAll(scratch, 0o755))
	defer os.RemoveAll(scratch)
	// It has a package of its own from Debian 13 on. The lists may be absent or stale.
	cmd := exec.CommandContext(t.Context(), "sh",
		"-c", `fetch() { apt-get download promtool || apt-get download prometheus; }
{ fetch || { apt-get update -qq; fetch; }; } && dpkg-deb --extract ./*.deb .`)
	cmd.Dir = scratch
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("fetch promtool with apt-get: %v\n%s", err, said)
	}
	must(os.Rename(filepath.Join(scratch, "usr", "bin", "promtool"), promtool))
	return promtool
}

func TestPromtoolTakesTheMetricsAndTheRules(t *testing.T) {
	promtool := installPromtool(t)
	for _, args := range []string{"check metrics", "check rules alerts.yaml", "test rules alerts_test.yaml"} {
		cmd := exec.CommandContext(t.Context(), promtool, strings.Fields(args)...)
		cmd.Dir, cmd.Stdin = examples, strings.NewReader(scraped(t, troubled(t)))
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, said)
		}
	}
}
