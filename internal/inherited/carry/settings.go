package carry

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// source is how one component is set up, by a host's process or by a cluster file.
type source struct {
	component spec.ComponentName
	flags     inherited.Flags
	config    map[string]json.RawMessage
	env       map[string]inherited.Content
	files     map[string]inherited.Content
}

// setting is one that Keelson would not have by itself.
type setting struct {
	// value is what the cluster file takes, as JSON. A variable has none here.
	value string
	// text is for messages, and is the same for all ways to write the value. A variable has none.
	text string
	// digest stands for the files that it names, or for a variable's value.
	digest string
}

func encode[T any](value T) string {
	// Only text, and maps and lists of it, come here.
	data, _ := json.Marshal(value)
	return string(data)
}

// settings leaves out those that Keelson sets in its own way, or to the same value.
func (s source) settings(cluster *spec.Cluster) map[Name]setting {
	all := map[Name]setting{}
	for flag := range s.flags {
		if values := s.values(flag); len(values) > 0 {
			all[Name("--"+flag)] = s.flagSetting(flag, values)
		}
	}
	for key, value := range s.config {
		all[Name(key)] = keySetting(value)
	}
	for variable, value := range s.env {
		all[Name("$"+variable)] = setting{digest: digestOf(value)}
	}
	issuer := cluster.ServiceAccountIssuer()
	implied := map[Name]string{
		"--service-account-issuer": issuer, "--controllers": "*",
		"--api-audiences": cmp.Or(all["--service-account-issuer"].text, issuer),
	}
	if cluster.Network.DualStack() {
		implied["--"+ipv6Mask] = strconv.Itoa(cluster.Network.NodeBitsIPv6())
	}
	maps.DeleteFunc(all, func(name Name, given setting) bool {
		text, has := implied[name]
		return has && text == given.text || replaced.match(s.component, string(name)) ||
			usual.match(s.component, string(name)+"="+given.text) ||
			spec.Owns(s.component, string(name)) && !unsupported.match(s.component, string(name))
	})
	return all
}

// values gives a flag's values in one spelling, and none where it says nothing.
func (s source) values(flag string) (values []string) {
	if implied, isSet := impliedItems[Name("--"+flag)]; isSet {
		items := slices.DeleteFunc(s.flags.List(flag), func(item string) bool { return slices.Contains(implied, item) })
		slices.Sort(items)
		values = []string{strings.Join(slices.Compact(items), ",")}
	} else {
		values = slices.Clone(s.flags[flag])
	}
	for i, value := range values {
		if lower := strings.ToLower(value); lower == "true" || lower == "false" {
			values[i] = lower
		}
	}
	// Only for these two does an empty value turn a default off.
	if strings.Join(values, "") == "" && flag != "enforce-node-allocatable" && flag != "resolv-conf" {
		return nil
	}
	return values
}

func (s source) flagSetting(flag string, values []string) setting {
	given := setting{value: encode(values), text: spelled(strings.Join(values, ","))}
	if flag == "controllers" {
		// The file's list takes the place of Keelson's, so it must have what the old kubelets need.
		given.value = encode(s.flags[flag])
	}
	for _, value := range values {
		for _, file := range inherited.Inputs(flag, value) {
			given.digest += s.fileDigest(file, nil)
			// A file means the same wherever it stands.
			given.text = strings.Replace(given.text, file, "FILE", 1)
		}
	}
	return given
}

func keySetting(value json.RawMessage) setting {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return setting{value: string(value), text: spelled(text)}
	}
	// This sorts the keys of maps. The value has been read as JSON before.
	sorted, _ := yaml.YAMLToJSON(value)
	return setting{value: string(value), text: string(sorted)}
}

// spelled gives each duration one spelling.
func spelled(text string) string {
	if duration, err := time.ParseDuration(text); err == nil && text != "0" {
		return duration.String()
	}
	return text
}

func digestOf(content []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(bytes.TrimSpace(content)))
}

// fileDigest is the same for files that say the same, whatever their layout and the paths of those that they name.
func (s source) fileDigest(file string, within []string) string {
	content, known := s.files[file]
	if !known || slices.Contains(within, file) {
		return unlisted + file
	}
	meaning := bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	if tree, err := yaml.YAMLToJSON(meaning); err == nil && tree[0] == '{' {
		meaning = tree
	}
	for _, reference := range inherited.References(file, content) {
		named := s.fileDigest(reference.Path, append(slices.Clip(within), file))
		meaning = bytes.ReplaceAll(meaning, []byte(encode(reference.Written)), []byte(named))
	}
	return digestOf(meaning)
}

// unlisted starts the digest of a file whose content is not known.
const unlisted = "unlisted:"

// foldKubelet writes as keys the settings that may be flags too, and that must be compared.
func (s source) foldKubelet(k inherited.Kubelet) {
	for key, value := range map[string]string{
		"clusterDNS": encode(k.ClusterDNS), "cgroupDriver": encode(k.CgroupDriver),
		"staticPodPath": encode(strings.TrimSuffix(k.StaticPodPath, "/")),
	} {
		delete(s.config, key)
		if value != "null" && value != `""` {
			s.config[key] = json.RawMessage(value)
		}
	}
}

// asComponent puts settings together, each of which has its value as JSON.
func asComponent(values map[Name]string) (component spec.Component) {
	type section = map[string]any
	args, env, config, files := section{}, section{}, section{}, []json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := json.RawMessage(values[name])
		switch name[0] {
		case '-':
			args[string(name[2:])] = value
		case '$':
			env[string(name[1:])] = value
		case '/':
			files = append(files, value)
		default:
			levels, at := strings.Split(string(name), "."), config
			for _, level := range levels[:len(levels)-1] {
				if _, isSection := at[level].(section); !isSection {
					at[level] = section{}
				}
				at = at[level].(section)
			}
			at[levels[len(levels)-1]] = value
		}
	}
	// Each value has the form of its key.
	_ = json.Unmarshal([]byte(encode(section{"extraArgs": args, "extraEnv": env, "config": config, "files": files})),
		&component)
	return component
}
