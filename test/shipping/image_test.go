package shipping

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

// shipped reads a file of the repository.
func shipped(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + name)
	expect.OK(t, err)
	return string(data)
}

func TestEveryBuildUsesTheModulesGo(t *testing.T) {
	version := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(shipped(t, "go.mod"))[1]
	for name, want := range map[string]string{
		"Dockerfile": "golang:" + version + "\n", "examples/ci/gitlab.yml": "golang:" + version + "\n",
		"examples/ci/github.yml": `go-version: "` + version + `"`,
	} {
		if !strings.Contains(shipped(t, name), want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
}

func TestTheImageGetsAllThatTheProgramNeeds(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "keelson.dev/keelson/cmd/keelson").Output()
	expect.OK(t, err)
	packages, allowed := strings.Fields(string(listed)), strings.Split(shipped(t, ".dockerignore"), "\n")
	if !slices.Contains(packages, "time/tzdata") {
		t.Error("the program has no time zones of its own, and the image has none")
	}
	for _, name := range packages {
		path, ours := strings.CutPrefix(name, "keelson.dev/keelson/")
		if top, _, _ := strings.Cut(path, "/"); ours && !slices.Contains(allowed, "!"+top) {
			t.Errorf(".dockerignore keeps %s from the builder", path)
		}
	}
}
