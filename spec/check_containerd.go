package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// ownedInContainerd gives the remedy for each of Keelson's keys, as version 3 of the file places them.
func ownedInContainerd() map[string]string {
	const (
		runtime, images = "plugins/" + criRuntime + "/", "plugins/" + criImages + "/"
		socket          = "remove it, since the kubelet and Keelson look for containerd at its usual place"
		cni             = "remove it, since network plugins stand in /opt/cni/bin and /etc/cni/net.d"
		runc            = "remove it, since the kubelet needs runc with its own cgroupDriver; add another handler"
	)
	return map[string]string{
		"version":      "remove it, since Keelson puts each key where the host's version of the file has it",
		"root":         "use dataDirs.containerd",
		"imports":      useConfig,
		"state":        socket,
		"grpc/address": socket,

		images + "pinned_images/sandbox": "use images.pause",
		images + "registry/config_path":  "use registries",
		images + "registry/mirrors":      "use registries",
		images + "registry/configs":      "use registries",
		images + "registry/auths":        "use registries",

		runtime + "cni/bin_dir":  cni,
		runtime + "cni/bin_dirs": cni,
		runtime + "cni/conf_dir": cni,

		runtime + "containerd/runtimes/runc/runtime_type":          runc,
		runtime + "containerd/runtimes/runc/options/SystemdCgroup": runc,
	}
}

// checkContainerd finds what is wrong for every release. The host's own containerd judges the rest.
func (r *report) checkContainerd(config keyPath, section map[string]json.RawMessage) {
	taken := firstUses{}
	for _, setting := range containerdLeaves(nil, section) {
		at, key := config, setting.Key.InVersion(3)
		for _, name := range setting.Key {
			at = at.key(name)
		}
		if !r.checkContainerdOutline(config, setting.Key) || !r.checkContainerdOwner(at, key) {
			continue
		}
		list, _ := setting.Value.([]any)
		switch {
		case holdsNull(setting.Value):
			r.add(at, "TOML has no empty value", "give it one, or delete it")
		case key.under("disabled_plugins") && slices.ContainsFunc(list, isCRI):
			r.add(at, "the kubelet needs containerd's CRI", "take it out of the list")
		default:
			taken.claim(r, at, strings.ToLower(key.String()), "this setting, under another name,", "keep one of them")
		}
	}
}

// checkContainerdOutline checks the names at the top of the file, and those of plugins.
func (r *report) checkContainerdOutline(config keyPath, key ContainerdKey) bool {
	known := strings.Fields("cgroup debug disabled_plugins grpc imports metrics oom_score plugin_dir plugins " +
		"proxy_plugins required_plugins root state stream_processors temp timeouts ttrpc version")
	const unknown = "containerd has no such setting"
	at := config.key(key[0])
	switch meant, near := closest(key[0], known); {
	case strings.Contains(key[0], "."):
		r.refuse(at, unknown, "write each level as a map of its own, with a plugin's full name under plugins:")
	case near && meant != key[0]:
		r.refuse(at, unknown, "did you mean "+quote(meant)+"?")
	case !near:
		r.refuse(at, unknown, "use "+oneOf(known))
	case key.under("plugins/*") && (strings.Count(key[1], ".") < 3 || strings.ContainsAny(key[1], `"'`)):
		r.refuse(at.key(key[1]), "this is not a plugin's full name", "write one such as "+criRuntime)
	default:
		return true
	}
	return false
}

func (r *report) checkContainerdOwner(at keyPath, key ContainerdKey) bool {
	owned := ownedInContainerd()
	for _, pattern := range slices.Sorted(maps.Keys(owned)) {
		switch own := ContainerdKey(strings.Split(pattern, "/")); {
		case key.under(pattern):
			r.add(at, "Keelson must own this setting of containerd", owned[pattern])
		case len(key) < len(own) && slices.EqualFunc(key, own[:len(key)], strings.EqualFold):
			r.add(at, "this is not a map, and would replace Keelson's "+own[len(own)-1], "give it keys, or delete it")
		default:
			continue
		}
		return false
	}
	return true
}

func isCRI(plugin any) bool {
	return plugin == "cri" || plugin == criServer || plugin == criRuntime || plugin == criImages
}

func holdsNull(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsNull)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsNull)
	}
	return value == nil
}
