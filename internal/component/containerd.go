package component

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// ContainerdConfigPath is the host's own file, which Keelson edits.
const ContainerdConfigPath = "/etc/containerd/config.toml"

// table is a TOML table. Its values are whatever the host's file holds.
type table = map[string]any

// setting is one of Keelson's keys, as versions 2 and 3 of the file place it.
type setting struct {
	v2, v3 string
	value  any
}

// The CRI's table in version 2, which version 3 splits in two.
const (
	criV2      = "plugins/io.containerd.grpc.v1.cri/"
	criRuntime = "plugins/io.containerd.cri.v1.runtime/"
	criImages  = "plugins/io.containerd.cri.v1.images/"
)

func containerdSettings(cluster *spec.Cluster, host spec.Host, system facts.System) []setting {
	both := func(key string, value any) setting { return setting{criV2 + key, criRuntime + key, value} }
	settings := []setting{
		{criV2 + "sandbox_image", criImages + "pinned_images/sandbox", cluster.Images.Pause},
		{criV2 + "cni/bin_dir", "", CNIDir},
		both("cni/conf_dir", NetworksDir),
		both("containerd/runtimes/runc/runtime_type", "io.containerd.runc.v2"),
		both("containerd/runtimes/runc/options/SystemdCgroup", cluster.CgroupDriver(host) != spec.CgroupFS),
	}
	if system.Restricted {
		settings = append(settings, both("restrict_oom_score_adj", true))
	}
	if system.Container {
		settings = append(settings, both("disable_hugetlb_controller", true), both("disable_apparmor", true))
	}
	if system.SELinux {
		settings = append(settings, both("enable_selinux", true))
	}
	if root := cluster.DataDirs.Containerd; root != "" {
		settings = append(settings, setting{"root", "root", root})
	}
	return settings
}

// containerdConfig is the host's file with Keelson's settings and the cluster file's in it. Others'
// settings, such as a GPU runtime, stay; a file that needs no change keeps every byte.
// The registries' files follow it.
func (l *Layout) containerdConfig(machine Machine, custom []spec.ContainerdSetting) ([]File, error) {
	system := machine.System
	config := table{}
	if err := toml.Unmarshal([]byte(system.ContainerdConfig), &config); err != nil {
		return nil, fmt.Errorf("%s is not TOML (%w); fix or delete it", ContainerdConfigPath, err)
	}
	changed := false
	version, _ := config["version"].(int64)
	if version < 2 {
		config["version"], changed = int64(2), true
	}
	// Docker's package turns the CRI off.
	if disabled, ok := config["disabled_plugins"].([]any); ok {
		kept := slices.DeleteFunc(slices.Clone(disabled), func(name any) bool {
			return name == "cri" || name == "io.containerd.grpc.v1.cri"
		})
		config["disabled_plugins"], changed = kept, changed || len(kept) != len(disabled)
	}
	if version < 2 {
		if err := lengthenPluginNames(config); err != nil {
			return nil, err
		}
	}
	registryKey := criV2 + "registry"
	if version >= 3 {
		registryKey = criImages + "registry"
	}
	registry, _ := lookUp(config, registryKey).(table)
	ours, dir, note, err := l.registrySettings(registry)
	if err != nil {
		return nil, err
	}
	content := []byte(system.ContainerdConfig)
	changed = dropLogins(registry, content, note) || changed
	settings := containerdSettings(l.Spec, machine.Entry, system)
	if strings.Contains(ours["config_path"], ":") {
		// From 2.1, the other way of pulling takes a list of directories for one name.
		settings = append(settings, setting{"", criImages + "use_local_image_pull", true})
	}
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		settings = append(settings, setting{criV2 + "registry/" + key, criImages + "registry/" + key, ours[key]})
	}
	merge := &containerdMerge{config: config, version: max(version, 2), driver: l.Spec.CgroupDriver(machine.Entry)}
	if err := merge.apply(system.ContainerdMerged, custom, settings); err != nil {
		return nil, err
	}
	changed = changed || merge.changed
	for _, setting := range settings {
		key := setting.v2
		if version >= 3 {
			key = setting.v3
		}
		if key != "" && set(config, strings.Split(key, "/"), setting.value) {
			changed = true
		}
	}
	if version >= 3 {
		changed = putPluginDirFirst(config) || changed
	}
	if changed {
		content, err = toml.Marshal(config)
		content = append([]byte(note), content...)
	}
	file := privateFile(ContainerdConfigPath, content)
	file.Ours = fmt.Sprint(settings)
	if len(custom) > 0 {
		file.Ours += fmt.Sprintf("%#v", custom)
	}
	return slices.Concat(merge.record(), []File{file}, l.registryFiles(dir)), err
}

// putPluginDirFirst is for a file of version 3 or later, which by default looks only where Keelson puts the plugins.
// containerd refuses one that has both keys, and knows bin_dirs only from 2.1.
func putPluginDirFirst(config table) (changed bool) {
	cni, _ := lookUp(config, criRuntime+"cni").(table)
	if dirs, _ := cni["bin_dirs"].([]any); len(dirs) > 0 {
		changed = dirs[0] != CNIDir
		others := slices.DeleteFunc(dirs, func(dir any) bool { return dir == CNIDir })
		cni["bin_dirs"] = append([]any{CNIDir}, others...)
		return changed
	}
	dir, _ := cni["bin_dir"].(string)
	return dir != "" && set(cni, []string{"bin_dir"}, CNIDir)
}

// lengthenPluginNames carries the CRI's settings over from version 1 of the
// file. containerd does not start on a later one with any short name in it.
func lengthenPluginNames(config table) error {
	const cri = "io.containerd.grpc.v1.cri"
	plugins, _ := config["plugins"].(table)
	if plugins["cri"] != nil && plugins[cri] == nil {
		plugins[cri] = plugins["cri"]
		delete(plugins, "cri")
	}
	names := slices.Sorted(maps.Keys(plugins))
	for _, key := range []string{"disabled_plugins", "required_plugins"} {
		listed, _ := config[key].([]any)
		for _, name := range listed {
			names = append(names, fmt.Sprint(name))
		}
	}
	for _, name := range names {
		if !strings.Contains(name, ".") {
			return fmt.Errorf("%s names the plugin %q in the short form of version 1; give its full name and set "+
				"version = 2, or delete the file", ContainerdConfigPath, name)
		}
	}
	return nil
}

// set reports whether it changed anything.
func set(config table, key []string, value any) bool {
	for _, name := range key[:len(key)-1] {
		inner, ok := config[name].(table)
		if !ok {
			inner = table{}
			config[name] = inner
		}
		config = inner
	}
	last := key[len(key)-1]
	if reflect.DeepEqual(config[last], value) {
		return false
	}
	config[last] = value
	return true
}
