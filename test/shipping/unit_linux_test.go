//go:build lab

package shipping

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheUnitIsValidAndHardened(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("command -v systemd-analyze || { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes " +
		"--no-install-recommends systemd; }")
	u.write("keelson.service",
		strings.Replace(shipped(t, "examples/systemd/keelson.service"), "ExecStart=", "ExecStart="+built+"/", 1))
	// A misspelt setting is only a warning.
	said := u.run("systemd-analyze verify --recursive-errors=no ./keelson.service")
	if strings.Contains(said, "keelson.service") {
		t.Error(said)
	}
	u.run("systemd-analyze security --offline=true --threshold=15 ./keelson.service", "Overall exposure level")
}

func TestTheUnitsVariablesExist(t *testing.T) {
	t.Parallel()
	help, page := newUser(t).run("keelson reconcile --help"), shipped(t, "docs/commands.md")
	for _, found := range regexp.MustCompile(`KEELSON_(\w+)`).
		FindAllStringSubmatch(shipped(t, "examples/systemd/keelson-loop.env"), -1) {
		flag := "--" + strings.ToLower(strings.ReplaceAll(found[1], "_", "-")) + " "
		if !strings.Contains(help, flag) && !strings.Contains(page, "`"+found[0]+"`") {
			t.Errorf("%s is neither a flag nor a documented secret", found[0])
		}
	}
}
