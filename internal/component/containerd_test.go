package component_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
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

func TestWhichRuntimeANodeGets(t *testing.T) {
	const pinned = "containerd: {version: 2.2.1}\nrunc: {version: 1.4.1}"
	for name, c := range map[string]struct {
		kubernetes      int
		own, file, want string
	}{
		"none":                  {34, "0.0.0", "", "containerd/v2.3.9"},
		"no CRI v1":             {34, "1.5.18", "", "containerd/v2.3.9"},
		"its own":               {34, "1.6.0", "", ""},
		"only unsupported":      {37, "1.7.24", "", ""},
		"no RuntimeConfig":      {38, "1.7.28", "", "containerd/v2.3.9"},
		"named, beside its own": {34, "2.3.0", pinned, "runc/v1.4.1 containerd/v2.2.1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.file)
			w.Spec.Kubernetes.Version.Minor = c.kubernetes
			system := &w.machine.System
			system.Containerd = expect.Must(spec.ParseVersion(c.own))
			system.Runc, system.CNIDir = true, "/usr/lib/cni"
			var releases []string
			for _, binary := range w.render(component.Containerd).Binaries {
				releases = append(releases, binary.Project+"/v"+binary.Version.String())
			}
			expect.Same(t, c.want, strings.Join(slices.Compact(releases), " "))
			expect.Same(t, c.want == "", component.ContainerdProgram(w.installed(), "ctr") == "ctr")
			// A unit of the host's own may stand where it outranks Keelson's.
			overrides := strings.Contains(string(w.file(component.Containerd, "keelson.conf").Content), "ExecStart=/")
			expect.Same(t, c.want != "" && !system.Containerd.IsZero(), overrides)
		})
	}
}

func TestTheNewestContainerdIsAsked(t *testing.T) {
	have := facts.NewHost()
	for _, release := range []string{"containerd/v2.3.9", "containerd/v2.3.10", "containerd/old", "other/v3.0.0"} {
		have.Binaries[component.BinaryDir+"/"+release+"/ctr"] = true
	}
	expect.Same(t, component.BinaryDir+"/containerd/v2.3.10/ctr", component.ContainerdProgram(have, "ctr"))
}

func TestKeelsonsPluginsAreFoundFirst(t *testing.T) {
	const header, cni = "version = 3\n[plugins.'" + criV3 + "'.cni]\n", "plugins/" + criV3 + "/cni/"
	listed := merged(header + "bin_dirs = ['/usr/lib/cni', '/opt/cni/bin']")
	expect.Same[any](t, []any{"/opt/cni/bin", "/usr/lib/cni"}, lookup(t, listed, cni+"bin_dirs"))
	expect.Same(t, nil, lookup(t, listed, cni+"bin_dir"))
	expect.Same(t, listed, merged(listed))
	expect.Same[any](t, "/opt/cni/bin", lookup(t, merged(header+"bin_dir = '/usr/lib/cni'"), cni+"bin_dir"))
}

func TestARHELNodeGetsItsPolicyAndItsKernelsModules(t *testing.T) {
	host, cluster := facts.NewHost(), newWorld("").Spec
	component.SettlePackages(cluster, component.Machine{Roles: spec.Roles()}, &host)
	host.System = facts.System{
		Family: facts.RHEL, SELinux: true, MissingModules: []string{"br_netfilter"}, Kernel: "6.12.0-55.el10.x86_64",
	}
	expect.Same(t, []string{"container-selinux", "kernel-modules-extra-6.12.0-55.el10.x86_64"},
		component.MissingPackages(cluster, component.Machine{Roles: []spec.Role{spec.RoleWorker}}, host))
	expect.Same(t, 0,
		len(component.MissingPackages(cluster, component.Machine{Roles: []spec.Role{spec.RoleLoadBalancer}}, host)))
}

func TestImportsThatHidePluginsOrMirrors(t *testing.T) {
	w := newWorld("registries: [{name: docker.io, mirrors: ['https://mirror.example.com']}]")
	w.machine.System.Containerd = spec.Version{Major: 2, Minor: 1}
	for content, want := range map[string][]string{
		"[plugins.'io.containerd.cri.v1.runtime'.cni]\nbin_dirs = ['/usr/lib/cni']":    {"bin_dirs"},
		"[plugins.'io.containerd.cri.v1.runtime'.cni]\nbin_dirs = ['/opt/cni/bin']":    nil,
		"[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = ''":           {"config_path"},
		"[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '/etc/certs'": nil,
	} {
		imported := facts.ConfigFile{Path: "/etc/gpu.toml", Content: []byte(content)}
		expect.Same(t, want, expect.Must(component.Overridden(w.Spec, w.machine.Entry, w.machine.System, imported)))
	}
}
