package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var flagSyntax = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9.]*$`)

func (r *report) checkComponents(at keyPath, components Components, dirs DataDirs) {
	for _, name := range componentNames() {
		if component, set := components[name]; set {
			at := at.key(string(name))
			r.checkFlags(at.key("extraArgs"), name, component.ExtraArgs)
			r.checkConfig(at.key("config"), name, component.Config)
			r.checkFiles(at.key("files"), component.Files, dirs)
		}
	}
}

func (r *report) checkFlags(at keyPath, component ComponentName, args map[string]ArgValues) {
	taken := firstUses{}
	for _, written := range slices.Sorted(maps.Keys(args)) {
		at, flag := at.key(written), flagName(written)
		switch remedy, owned := ownedFlag(component, flag); {
		case !flagSyntax.MatchString(flag):
			r.add(at, "this is not a flag's name", "write NAME: VALUE, with the name in letters, digits and dashes")
		case owned:
			r.add(at, "Keelson must own this flag of "+string(component), remedy)
		default:
			taken.claim(r, at, flag, "the flag --"+flag, "give it once, with a list of values")
		}
		r.checkLine(at, strings.Join(args[written], " "))
	}
}

func (r *report) checkConfig(at keyPath, component ComponentName, config map[string]json.RawMessage) {
	if len(config) == 0 {
		return
	}
	if !slices.Contains([]ComponentName{ComponentKubelet, ComponentKubeProxy, ComponentScheduler}, component) {
		r.add(at, string(component)+" takes no config; only kubelet, kube-proxy and kube-scheduler do", "use extraArgs, with files for a file that a flag names")
		return
	}
	for _, setting := range ownedConfig(component) {
		for _, key := range setting.names {
			if r.given(at.key(key)) {
				r.add(at.key(key), "Keelson must own this setting of "+string(component), setting.remedy)
			}
			r.checkSections(at, config, key)
		}
	}
}

// checkSections refuses a value that would replace a section in which Keelson keeps a setting.
func (r *report) checkSections(at keyPath, config map[string]json.RawMessage, ownedKey string) {
	sections := strings.Split(ownedKey, ".")
	for _, name := range sections[:len(sections)-1] {
		value, set := config[name]
		if !set {
			return
		}
		at, config = at.key(name), nil
		if json.Unmarshal(value, &config) != nil || config == nil {
			r.add(at, "this is not a map, and would replace Keelson's "+ownedKey, "give it keys, or delete it")
			return
		}
	}
}

func (r *report) checkFiles(at keyPath, files []File, dirs DataDirs) {
	if len(files) > maxComponentFiles {
		r.reject(at, pastLimit(len(files), "files", maxComponentFiles), "put them in place with a hook")
		return
	}
	taken := firstUses{}
	for i, file := range files {
		at := at.index(i)
		if file.Path != "" {
			r.checkFilePath(at.key("path"), file.Path, dirs)
			taken.claim(r, at.key("path"), file.Path, "the path "+quote(file.Path), "list each file once")
		}
		r.checkEither(at, "source", "fromEnv")
		r.checkRepositoryFile(at.key("source"), file.Source)
		if file.FromEnv != "" {
			r.checkSecretName(at.key("fromEnv"), file.FromEnv)
		}
	}
}

// placedFile is a file with the place in the cluster file that asks for it.
type placedFile struct {
	File
	component ComponentName
	// host is an index into the hosts, or -1 for the cluster's own setting.
	host, index int
}

func (f placedFile) key() keyPath {
	var owner keyPath
	if f.host >= 0 {
		owner = keyPath("hosts").index(f.host)
	}
	return owner.key("components").key(string(f.component)).key("files").index(f.index)
}

// checkFileClashes finds two components of one host that want different content at one path.
func (r *report) checkFileClashes(c *Cluster) {
	reported := map[keyPath]bool{}
	checkedRoles := map[string]bool{}
	for i, host := range c.Hosts {
		if len(host.Components) == 0 {
			roles := strings.Join(names(canonicalRoles(host.Roles)...), ",")
			if checkedRoles[roles] {
				continue
			}
			checkedRoles[roles] = true
		}
		byPath := map[string]placedFile{}
		for _, file := range c.placedFiles(i) {
			first, taken := byPath[file.Path]
			switch {
			case !taken:
				byPath[file.Path] = file
			case file.Path == "" || first.component == file.component || reported[file.key()]:
			case cleanPath(first.Source) != cleanPath(file.Source) || first.FromEnv != file.FromEnv:
				reported[file.key()] = true
				r.add(file.key(), fmt.Sprintf("on host %s, %s gets other content from %s on line %d", quote(host.Name), quote(file.Path), first.key(), r.line(first.key())),
					"use one source for both, or two paths")
			}
		}
	}
}

// placedFiles lists the files of the components that a host runs.
func (c *Cluster) placedFiles(hostIndex int) (files []placedFile) {
	host := c.Hosts[hostIndex]
	for _, name := range componentNames() {
		own, shared := host.Components[name].Files, c.Components[name].Files
		if !c.runs(host.Roles, name) || max(len(own), len(shared)) > maxComponentFiles {
			continue
		}
		overridden := map[string]bool{}
		for i, file := range own {
			overridden[file.Path] = true
			files = append(files, placedFile{file, name, hostIndex, i})
		}
		for i, file := range shared {
			if !overridden[file.Path] {
				files = append(files, placedFile{file, name, -1, i})
			}
		}
	}
	return files
}
