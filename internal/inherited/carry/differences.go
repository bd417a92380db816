package carry

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// File is a cluster file with all that it reads.
type File struct {
	// Spec has its defaults.
	Spec *spec.Cluster
	// Files has the repository's files by their names in Spec, and Secrets the environment variables.
	Files   map[string][]byte
	Secrets map[string]string
}

// File is the description as a pass would read it, once its variables are set.
func (d *Description) File() File {
	return File{Spec: d.Spec.WithDefaults(), Secrets: valuesOf(d.Secrets)}
}

func valuesOf(secrets []Secret) map[string]string {
	values := map[string]string{}
	for _, secret := range secrets {
		values[secret.Variable] = string(secret.value)
	}
	return values
}

// Difference is a setting that a cluster file would change on a host.
type Difference struct {
	Host      string
	Component spec.ComponentName
	Name      Name
	Kind      DifferenceKind
	// Running and Given are the two values. They are empty for a variable, and hold no file's content.
	Running, Given string
}

// DifferenceKind is how a setting differs.
type DifferenceKind int

// The kinds.
const (
	Dropped DifferenceKind = iota
	Added
	Changed
	// OtherContent is that of a variable, or of a file that the setting names.
	OtherContent
	// NoContent means that the setting names a file which the cluster file does not bring.
	NoContent
)

// Compare lists the settings that a cluster file would change on the hosts that were read, and those that any would
// lose. It needs no answer from the API.
func Compare(seen *inherited.Inspection, file File) (differences []Difference, losses []Loss) {
	c := &carrier{cluster: file.Spec}
	for _, host := range seen.Hosts {
		entry, listed := file.Spec.Host(host.Entry.Name)
		for _, name := range components() {
			process, runs := running(seen, host, name)
			if !runs || !listed {
				continue
			}
			carried := asComponent(c.carry(host, process))
			have := File{Spec: file.Spec, Secrets: valuesOf(c.secrets)}.settings(host.Installer, name, carried)
			want := file.settings(host.Installer, name, file.Spec.Component(entry, name))
			names := slices.AppendSeq(slices.Collect(maps.Keys(have)), maps.Keys(want))
			slices.Sort(names)
			for _, setting := range slices.Compact(names) {
				if kind, differs := compare(have, want, setting); differs {
					differences = append(differences,
						Difference{entry.Name, name, setting, kind, have[setting].shown(), want[setting].shown()})
				}
			}
		}
	}
	return differences, c.losses
}

func compare(have, want map[Name]setting, name Name) (kind DifferenceKind, differs bool) {
	old, runs := have[name]
	next, given := want[name]
	switch {
	case !given:
		return Dropped, true
	case !runs:
		// A directory with no manifest in it does no harm.
		return Added, name != "staticPodPath"
	case old.text != next.text:
		return Changed, true
	case strings.Contains(next.digest, unlisted):
		return NoContent, old.digest != next.digest
	}
	return OtherContent, old.digest != next.digest
}

func (s setting) shown() string {
	var values []string
	if s.digest != "" && json.Unmarshal([]byte(s.value), &values) == nil {
		return strings.Join(values, ",")
	}
	return s.text
}

func (f File) settings(installer inherited.Installer, name spec.ComponentName, custom spec.Component) map[Name]setting {
	config := []byte(encode(custom.Config))
	s := source{
		name, inherited.Flags{}, spec.ConfigValues(name, config),
		map[string]inherited.Content{}, map[string]inherited.Content{},
	}
	for flag, values := range custom.ExtraArgs {
		s.flags[flag] = values
	}
	for variable, value := range custom.ExtraEnv {
		s.env[variable] = inherited.Content(cmp.Or(value.Text, f.Secrets[value.FromEnv]))
	}
	for _, file := range custom.Files {
		s.files[file.Path] = file.Bytes(f.Files, f.Secrets)
	}
	if name == spec.ComponentKubelet {
		k := inherited.KubeletOf(s.flags, config)
		if k.ClusterDNS == nil {
			k.ClusterDNS = defaultClusterDNS(f.Spec)
		}
		s.foldKubelet(k)
		if s.flags["eviction-hard"] != nil {
			delete(s.flags, "eviction-hard")
			s.config["evictionHard"] = json.RawMessage(encode(custom.EvictionHard()))
		}
	}
	if installer == inherited.RKE {
		return s.settingsBesideRKE(f.Spec)
	}
	return s.settings(f.Spec)
}
