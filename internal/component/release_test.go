package component_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

// testdata/render-versions has a line for each RenderVersion, with a digest of what that renders.
// -update only adds the line of a new version.
func TestWhatIsRenderedChangesOnlyWithTheRenderVersion(t *testing.T) {
	const path = "testdata/render-versions"
	var rendered strings.Builder
	worlds := systems()
	for _, name := range slices.Sorted(maps.Keys(worlds)) {
		// The marker has a format of its own, and restarts nothing.
		isMarker := func(c component.Component) bool { return c.Name == component.Identity }
		rendered.WriteString(describe(slices.DeleteFunc(worlds[name].all(), isMarker)))
		for _, object := range expect.Must(addon.Builtin(worlds[name].Spec)) {
			rendered.WriteString(object.Digest)
		}
	}
	recorded := string(expect.Must(os.ReadFile(path)))
	version := fmt.Sprintf("\n%d ", component.RenderVersion)
	line := version + component.Sum([]byte(rendered.String())) + "\n"
	switch {
	case strings.Contains(recorded, line):
	case *update && !strings.Contains(recorded, version):
		expect.OK(t, os.WriteFile(path, []byte(recorded+line[1:]), 0o644))
	default:
		t.Errorf("hosts get something else than %s has for version %d; raise RenderVersion, or delete "+
			"its line if that version was never released, and run go test ./internal/component -update", path,
			component.RenderVersion)
	}
}

func TestAsInstalledRepairsWhatIsGoneAndChangesNothingElse(t *testing.T) {
	old := newWorld("components: {etcd: {extraArgs: {log-level: warn}, files: [{path: /etc/old, source: audit.yaml}]}}")
	have := facts.NewHost()
	installed := old.render(component.Etcd)
	component.Compare(installed, have, keys, start).Settle(&have, keys, start)

	same, differs := installed.AsInstalled(have)
	expect.Same(t, false, differs)
	expect.Same(t, installed.Files, same.Files)

	want := newWorld("").render(component.Etcd)
	expect.Same(t, true, component.Compare(want, have, keys, start).Changed)
	kept, differs := want.AsInstalled(have)
	expect.Same(t, true, differs)
	expect.Same(t, installed.Paths(), kept.Paths())
	expect.Same(t, nil, component.Compare(kept, have, keys, start).Reasons)

	const ca = component.PKIDir + "/etcd/ca.crt"
	delete(have.Files, ca)
	kept, _ = want.AsInstalled(have)
	drift := component.Compare(kept, have, keys, start)
	expect.Same(t, []string{ca + " is missing"}, drift.Reasons)
	expect.Same(t, false, drift.Changed)
}
