package component

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"keelson.dev/keelson/spec"
)

// ContainerdMergedPath records what the cluster file has put into containerd's file, so that it can be taken out
// again. A comment there would be lost to the next tool that rewrites the file, as GPU toolkits do.
const ContainerdMergedPath = ConfigDir + "/containerd-merged.toml"

const runcShim = "io.containerd.runc.v2"

// mergedKey is one of the cluster file's settings, as a host has it.
type mergedKey struct {
	// Key is that of version 3, so that it outlasts a migration of the file.
	Key   spec.ContainerdKey `toml:"key"`
	Value any                `toml:"value"`
	// Own is what the host's file had there before, if anything.
	Own any `toml:"own"`
}

type mergeRecord struct {
	Keys []mergedKey `toml:"merged"`
}

// containerdMerge puts components.containerd.config into a host's file.
type containerdMerge struct {
	config  table
	version int64
	driver  spec.CgroupDriver
	changed bool
	merged  []mergedKey
}

// apply takes the text of the host's record, and Keelson's own settings for that host.
func (m *containerdMerge) apply(record string, custom []spec.ContainerdSetting, own []setting) error {
	if record == "" && len(custom) == 0 {
		return nil
	}
	var earlier mergeRecord
	if err := toml.Unmarshal([]byte(record), &earlier); err != nil ||
		slices.ContainsFunc(earlier.Keys, func(old mergedKey) bool { return len(old.Key) == 0 }) {
		return fmt.Errorf("%s is damaged; delete it, and take what it listed out of %s",
			ContainerdMergedPath, ContainerdConfigPath)
	}
	// Only the outcome counts as a change, since all that stays is taken out and put back.
	before := fmt.Sprintf("%#v", m.config)
	for _, old := range earlier.Keys {
		m.takeOut(old, slices.ContainsFunc(custom, func(s spec.ContainerdSetting) bool {
			return slices.Equal(s.Key, old.Key)
		}))
	}
	for _, wanted := range custom {
		if slices.ContainsFunc(own, func(s setting) bool {
			return strings.EqualFold(s.v3, strings.Join(wanted.Key, "/")) && !reflect.DeepEqual(s.value, wanted.Value)
		}) {
			return fmt.Errorf("this host needs Keelson's value of %s; take it out of components.containerd.config",
				wanted.Key.InVersion(m.version))
		}
		m.put(wanted.Key, wanted.Value)
	}
	for _, wanted := range custom {
		if err := m.completeHandler(wanted); err != nil {
			return err
		}
	}
	m.changed = before != fmt.Sprintf("%#v", m.config)
	return nil
}

func (m *containerdMerge) get(key spec.ContainerdKey) any {
	return valueAt(m.config, key.InVersion(m.version))
}

func (m *containerdMerge) put(key spec.ContainerdKey, value any) {
	m.merged = append(m.merged, mergedKey{Key: key, Value: value, Own: m.get(key)})
	set(m.config, key.InVersion(m.version), value)
}

// takeOut leaves a key that someone has given another value since, unless the cluster file still has it.
func (m *containerdMerge) takeOut(old mergedKey, stillWanted bool) {
	key := old.Key.InVersion(m.version)
	switch {
	case !stillWanted && !reflect.DeepEqual(m.get(old.Key), old.Value):
	case old.Own != nil:
		set(m.config, key, old.Own)
	default:
		unset(m.config, key)
	}
}

// unset also deletes the tables that are left empty: to containerd, an empty handler is a broken one.
func unset(config table, key []string) {
	if len(key) == 1 {
		delete(config, key[0])
	} else if inner, ok := config[key[0]].(table); ok {
		unset(inner, key[1:])
		if len(inner) == 0 {
			delete(config, key[0])
		}
	}
}

// completeHandler sees to what containerd looks at only when a pod asks for the setting's runtime handler.
func (m *containerdMerge) completeHandler(wanted spec.ContainerdSetting) error {
	name := wanted.Key.Handler()
	if name == "" {
		return nil
	}
	const depth = 5
	in := func(names ...string) spec.ContainerdKey { return slices.Concat(wanted.Key[:depth], names) }
	shim, cgroups := m.get(in("runtime_type")), in("options", "SystemdCgroup")
	// These are read by the shim, and so are beyond containerd's own check.
	options := strings.Fields("BinaryName CriuImagePath CriuWorkPath IoGid IoUid NoNewKeyring NoPivotRoot Root " +
		"ShimCgroup SystemdCgroup TaskApiAddress TaskApiVersion")
	systemd := m.driver != spec.CgroupFS
	switch rest := wanted.Key[depth:]; {
	case shim == nil && name != "runc":
		return fmt.Errorf("containerd's runtime %q has no runtime_type; add one, such as %s", name, runcShim)
	case shim != runcShim && name != "runc":
	case len(rest) > 1 && rest[0] == "options" && !slices.Contains(options, rest[1]):
		return fmt.Errorf("containerd's runtime %q would ignore the option %q; use one of %s",
			name, rest[1], strings.Join(options, ", "))
	case slices.Equal(wanted.Key, cgroups) && wanted.Value != systemd:
		return fmt.Errorf("containerd's runtime %q must use %s's cgroups, as the kubelet does; "+
			"delete its SystemdCgroup", name, m.driver)
	case name != "runc" && m.get(cgroups) == nil:
		m.put(cgroups, systemd)
	}
	return nil
}

// record gives no file where nothing is merged.
func (m *containerdMerge) record() []File {
	if len(m.merged) == 0 {
		return nil
	}
	// Its values have been read from TOML, or checked by Parse.
	text, _ := toml.Marshal(mergeRecord{m.merged})
	return []File{privateFile(ContainerdMergedPath, text).passive()}
}
