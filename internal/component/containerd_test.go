package component_test

import (
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

const (
	criV2 = "io.containerd.grpc.v1.cri"
	criV3 = "io.containerd.cri.v1.runtime"
)

func merged(config string) string {
	w := newWorld("")
	w.machine.System.ContainerdConfig = config
	return string(w.file(component.Containerd, "config.toml").Content)
}

// lookup gives nil for a key that is not there.
func lookup(t *testing.T, config, key string) (value any) {
	t.Helper()
	expect.Same(t, nil, toml.Unmarshal([]byte(config), &value))
	for name := range strings.SplitSeq(key, "/") {
		table, _ := value.(map[string]any)
		value = table[name]
	}
	return value
}

func gpuRuntime(plugin string) string {
	return "\n[plugins.'" + plugin +
		"'.containerd.runtimes.nvidia.options]\nBinaryName = '/usr/bin/nvidia-container-runtime'\n"
}

func TestOthersSettingsAreKept(t *testing.T) {
	for name, c := range map[string]struct{ header, plugin, want string }{
		"format 1": {"", "cri", criV2},
		"format 2": {"version = 2\n", criV2, criV2},
		"format 3": {"version = 3\n", criV3, criV3},
	} {
		t.Run(name, func(t *testing.T) {
			config := merged(c.header + "root = '/mine'\nimports = ['/etc/containerd/conf.d/*.toml']" +
				gpuRuntime(c.plugin) +
				"[plugins.'" + c.plugin +
				"'.containerd.runtimes.runc.options]\nSystemdCgroup = false\nNoPivotRoot = true\n")
			runtimes := "plugins/" + c.want + "/containerd/runtimes/"
			for key, want := range map[string]any{
				"root":                                 "/mine",
				"imports":                              []any{"/etc/containerd/conf.d/*.toml"},
				runtimes + "nvidia/options/BinaryName": "/usr/bin/nvidia-container-runtime",
				runtimes + "runc/options":              map[string]any{"SystemdCgroup": true, "NoPivotRoot": true},
				"plugins/cri":                          nil,
			} {
				expect.Same(t, want, lookup(t, config, key))
			}
			expect.Same(t, config, merged(config))
		})
	}
}

func TestOnlyTheCRIIsTurnedBackOn(t *testing.T) {
	expect.Same[any](t, []any{}, lookup(t, merged(`disabled_plugins = ["cri"]`), "disabled_plugins"))
	const other = "io.containerd.snapshotter.v1.zfs"
	expect.Same[any](t, []any{other},
		lookup(t, merged("version = 2\ndisabled_plugins = ['"+criV2+"', '"+other+"']"), "disabled_plugins"))
}

func TestARuntimeAddedLaterIsNoDrift(t *testing.T) {
	host := newWorld("").installed()
	edit := func(config string) component.Drift {
		w := newWorld("")
		w.machine.System.ContainerdConfig = config
		host.Files["/etc/containerd/config.toml"] = component.Sum([]byte(config))
		return w.compare(component.Containerd, host)
	}
	config := "# Theirs.\n" + host.System.ContainerdConfig + gpuRuntime(criV2)
	expect.Same(t, nil, edit(config).Reasons)
	expect.Same(t, []string{"/etc/containerd/config.toml was edited"},
		edit(strings.Replace(config, "SystemdCgroup = true", "SystemdCgroup = false", 1)).Reasons)
}

func TestAFileThatCannotBeCarriedOverIsNotOverwritten(t *testing.T) {
	for config, want := range map[string]string{
		"[plugins":                            "is not TOML",
		"[plugins.linux]\nshim = 'a'":         `"linux"`,
		"disabled_plugins = ['cri','zfs']":    `"zfs"`,
		gpuRuntime("cri") + gpuRuntime(criV2): `"cri"`,
	} {
		w := newWorld("")
		w.machine.System.ContainerdConfig = config
		if _, err := w.Render(component.Containerd, w.machine); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", config, err, want)
		}
	}
}

func TestAHostsContainerdIsUsedFromRelease16(t *testing.T) {
	for minor, own := range map[int]bool{5: false, 6: true} {
		w := newWorld("")
		system := &w.machine.System
		system.Containerd = spec.Version{Major: 1, Minor: minor}
		system.Runc = true
		system.CNIDir = "/usr/lib/cni"
		expect.Same(t, own, len(w.render(component.Containerd).Binaries) == 0)
		expect.Same(t, own, component.ContainerdProgram(*system, "ctr") == "ctr")
	}
}
