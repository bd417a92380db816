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

func (r *report) checkComponents(at keyPath, c *Cluster, components Components) {
	for _, name := range componentNames() {
		if component, set := components[name]; set {
			at := at.key(string(name))
			r.checkFlags(at.key("extraArgs"), name, component.ExtraArgs)
			r.checkEnv(at.key("extraEnv"), c, name, component)
			r.checkConfig(at.key("config"), name, component, c.Kubernetes.Version)
			r.checkValues(at, c, name, component)
			r.checkFiles(at.key("files"), component.Files, c.DataDirs)
		}
	}
}

func (r *report) checkFlags(at keyPath, component ComponentName, args map[string]ArgValues) {
	if component == ComponentContainerd && len(args) > 0 {
		r.add(at, "containerd takes no flags, since its unit may be the host's own", useConfig)
		return
	}
	taken := firstUses{}
	for _, written := range slices.Sorted(maps.Keys(args)) {
		at, flag := at.key(written), flagName(written)
		own, isOwned := findSetting(component, classOwned, flagSetting(flag))
		idle, isIgnored := findSetting(component, classIgnored, flagSetting(flag))
		switch {
		case !flagSyntax.MatchString(flag):
			r.add(at, "this is not a flag's name", "write NAME: VALUE, with the name in letters, digits and dashes")
		case isOwned:
			r.add(at, "Keelson must own this flag of "+string(component), own.remedy)
		case isIgnored:
			r.add(at, string(component)+" ignores this flag beside its configuration file",
				"set "+string(idle.instead)+" under config")
		case isConfigKey(component, flag):
			r.add(at, "this is a key of the configuration file, and no flag", "move it under config")
		default:
			taken.claim(r, at, flag, "the flag --"+flag, "give it once, with a list of values")
		}
		r.checkLine(at, strings.Join(args[written], " "))
	}
}

// isConfigKey relies on flags being in lower case.
func isConfigKey(component ComponentName, flag string) bool {
	t := configType(component)
	return t != nil && flag != strings.ToLower(flag) && configKeys(t)[flag] != nil
}

func (r *report) checkConfig(at keyPath, name ComponentName, custom Component, version Version) {
	if len(custom.Config) == 0 {
		return
	}
	if name == ComponentContainerd {
		r.checkContainerd(at, custom.Config)
		return
	}
	t := configType(name)
	if t == nil {
		r.add(at, string(name)+" takes no config; only kubelet, kube-proxy, kube-scheduler and containerd do",
			"use extraArgs, with files for a file that a flag names")
		return
	}
	for _, row := range settingsOf(name, classOwned) {
		for _, key := range row.names {
			if _, isFlag := key.flag(); isFlag {
				continue
			}
			if custom.values(key) != nil {
				r.refuse(at.key(string(key)), "Keelson must own this setting of "+string(name), row.remedy)
			}
			r.checkSections(at, custom.Config, string(key))
		}
	}
	configChecker{r, name, version.Minor > configMinor}.section(at, custom.Config, t)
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
			r.refuse(at, "this is not a map, and would replace Keelson's "+ownedKey, "give it keys, or delete it")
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
		r.checkContent(at, file)
		r.checkRepositoryFile(at.key("source"), file.Source)
		if file.FromEnv != "" {
			r.checkSecretName(at.key("fromEnv"), file.FromEnv)
		}
	}
}

func (r *report) checkContent(at keyPath, file File) {
	switch {
	case !r.given(at.key("content")):
		r.checkEither(at, "source", "fromEnv")
	case r.given(at.key("source")):
		r.checkEither(at, "source", "content")
	case r.given(at.key("fromEnv")):
		r.checkEither(at, "content", "fromEnv")
	case strings.Contains(file.Content, "PRIVATE KEY-----"):
		r.add(at.key("content"), "this holds a private key, and the cluster file is no secret",
			"use fromEnv, or a source that SOPS has encrypted")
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
			case cleanPath(first.Source) != cleanPath(file.Source) || first.FromEnv != file.FromEnv ||
				first.Content != file.Content:
				reported[file.key()] = true
				r.add(file.key(), fmt.Sprintf("on host %s, %s gets other content from %s",
					quote(host.Name), quote(file.Path), r.mention(first.key())),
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
