package component

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// Overridden lists the settings of Keelson's that a file outranks when containerd's configuration imports it.
func Overridden(
	cluster *spec.Cluster, host spec.Host, system facts.System, imported facts.ConfigFile,
) (keys []string, err error) {
	config := table{}
	if err := toml.Unmarshal(imported.Content, &config); err != nil {
		return nil, fmt.Errorf("%s is not TOML (%w)", imported.Path, err)
	}
	// Before 2.0, an imported table of the CRI takes the place of the whole one, and what it lacks has its default.
	running := cmp.Or(BroughtContainerd(cluster, system), system.Containerd)
	replaces := running.Major < 2 && lookUp(config, criV2) != nil
	for _, setting := range containerdSettings(cluster, host, system) {
		for _, key := range []string{setting.v2, setting.v3} {
			value := lookUp(config, key)
			// The CNI's directories are containerd's defaults.
			dropped := value == nil && replaces && strings.HasPrefix(key, criV2) && !strings.Contains(key, "/cni/")
			if key != "" && (dropped || value != nil && value != setting.value) {
				keys = append(keys, key[strings.LastIndex(key, "/")+1:])
				break
			}
		}
	}
	if putPluginDirFirst(config) {
		keys = append(keys, "bin_dirs")
	}
	// An empty one turns off the directory in which Keelson puts mirrors and CAs.
	for _, key := range []string{criV2 + "registry/config_path", criImages + "registry/config_path"} {
		value := lookUp(config, key)
		dropped := value == nil && replaces && strings.HasPrefix(key, criV2)
		if len(cluster.Registries) > 0 && (value == "" || dropped) {
			return append(keys, "config_path"), nil
		}
	}
	return keys, nil
}

// lookUp gives the value of a key with slashes between its levels, or nil.
func lookUp(config table, key string) any {
	return valueAt(config, strings.Split(strings.TrimSuffix(key, "/"), "/"))
}

func valueAt(config table, key []string) any {
	var value any = config
	for _, name := range key {
		inner, _ := value.(table)
		value = inner[name]
	}
	return value
}
