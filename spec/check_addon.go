package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	chartName      = regexp.MustCompile(`^[A-Za-z0-9][-\w.]{0,199}$`)
	exactVersion   = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[-0-9A-Za-z.]+)?(\+[-0-9A-Za-z.]+)?$`)
	repositoryPath = regexp.MustCompile(`^[-\w./~+@]*$`)
)

func isBuiltinAddon(name string) bool { return name == "keelson" || name == "coredns" }

func (r *report) checkAddons(c *Cluster) {
	taken := firstUses{}
	for i, addon := range c.Addons {
		at := keyPath("addons").index(i)
		if r.checkAddonSource(at, addon, c.Registries) || r.given(at.key("name")) {
			r.checkAddonName(at.key("name"), addon, taken)
		}
		if addon.Namespace != "" && !dnsLabel.MatchString(addon.Namespace) {
			r.add(at.key("namespace"), quote(addon.Namespace)+" is not a valid namespace",
				"use at most 63 lower-case letters, digits and dashes, with no dash at either end")
		}
		for j, values := range addon.Values {
			if values.File == "" && values.Inline == nil {
				r.add(at.key("values").index(j), "this item is empty", "fill it in or delete it")
			}
			r.checkRepositoryFile(at.key("values").index(j), values.File)
		}
		if addon.Deadline() < time.Second {
			r.add(at.key("timeout"), "this is too short for anything to become ready", "use 1s or more, such as 5m")
		}
	}
	r.checkDependencies(c.Addons)
}

// checkAddonSource reports whether the source is sound enough to give the add-on its name.
func (r *report) checkAddonSource(at keyPath, addon Addon, registries []Registry) bool {
	// A bare path has no key of its own.
	if addon.Path == "" || addon.Chart != nil {
		r.checkEither(at, "path", "chart")
	}
	if addon.Chart == nil {
		return r.checkRepositoryPath(at.key("path"), addon.Path) && addon.Path != ""
	}
	for _, problem := range addon.Chart.Problems() {
		r.add(at.key("chart").key(problem.Key), problem.Message, problem.Remedy)
	}
	if exposesLogin(addon.Chart.Repository, registries) {
		r.add(at.key("chart").key("repository"), "this host has a login in registries, which http:// would expose",
			"use https://, with ca for a private CA, or delete the login")
	}
	return chartName.MatchString(addon.Chart.Name)
}

func (r *report) checkAddonName(at keyPath, addon Addon, taken firstUses) {
	const rename = "give the add-on another name with {name: NAME, path: PATH}"
	switch {
	case !dnsLabel.MatchString(addon.Name):
		r.add(at, quote(addon.Name)+" is not a valid add-on name", "set name, and "+labelRule)
	case isBuiltinAddon(addon.Name):
		r.add(at, "the name "+quote(addon.Name)+" is reserved for Keelson's own objects", rename)
	case (addon.Chart != nil || addon.Packed()) && len(addon.Name) > MaxReleaseName:
		r.add(at, fmt.Sprintf("a Helm release's name has at most %d characters", MaxReleaseName), "set a shorter name")
	default:
		taken.claim(r, at, addon.Name, "the name "+quote(addon.Name), rename)
	}
}

// Problems says what is wrong with the reference, with Key set to the field's name. It never quotes the URL, which
// may hold a password. A chart's dependencies are held to the same rules as the cluster file.
func (c Chart) Problems() (problems []Error) {
	add := func(key, message, remedy string) {
		problems = append(problems, Error{Key: key, Message: message, Remedy: remedy})
	}
	switch parsed, ok := parseURL(c.Repository, "oci", "https", "http"); {
	case !ok || strings.ContainsAny(c.Repository, "?#") ||
		!repositoryPath.MatchString(parsed.Path) || slices.Contains(strings.Split(parsed.Path, "/"), ".."):
		add("repository", "this is not an oci, https or http URL of a repository",
			"write one such as oci://registry.example.com/charts or https://charts.example.com")
	case parsed.User != nil:
		add("repository", "the URL holds credentials", "remove them, and give the host a login in registries")
	case strings.HasSuffix(parsed.Path, "/index.yaml") || strings.HasSuffix(parsed.Path, ".tgz"):
		add("repository", "the URL names a file", "leave out the file's name")
	}
	if !chartName.MatchString(c.Name) {
		add("name", quote(c.Name)+" is not a chart's name",
			"use letters, digits and . _ -, and move what stands before a slash to repository")
	}
	if !exactVersion.MatchString(c.Version) {
		add("version", quote(c.Version)+" is not an exact version", "write all three numbers, as in 1.19.1")
	}
	return problems
}

func (r *report) checkDependencies(addons []Addon) {
	var names []string
	positions := map[string]int{}
	for i, addon := range addons {
		names = append(names, addon.Name)
		positions[addon.Name] = i
	}
	for i, addon := range addons {
		for j, name := range addon.DependsOn {
			at := keyPath("addons").index(i).key("dependsOn").index(j)
			switch _, known := positions[name]; {
			case name == addon.Name:
				r.add(at, "an add-on cannot depend on itself", "delete this item")
			case isBuiltinAddon(name):
				r.add(at, quote(name)+" is built in, and needs no dependsOn", "delete this item")
			case !known:
				remedy := "use the name of an add-on in this file"
				if meant, ok := closest(name, names); ok {
					remedy = "did you mean " + quote(meant) + "?"
				}
				r.add(at, "no add-on is named "+quote(name), remedy)
			}
		}
	}
	r.checkCycles(addons, positions)
}

// checkCycles reports each cycle once, at the add-on that closes it.
func (r *report) checkCycles(addons []Addon, positions map[string]int) {
	visited := map[int]bool{}
	var visit func(i int, trail []string)
	visit = func(i int, trail []string) {
		if visited[i] {
			return
		}
		visited[i] = true
		trail = append(trail, addons[i].Name)
		for _, name := range addons[i].DependsOn {
			next, known := positions[name]
			switch start := slices.Index(trail, name); {
			case !known || name == addons[i].Name:
			case start >= 0:
				r.add(keyPath("addons").index(i).key("dependsOn"),
					"these add-ons wait for each other: "+strings.Join(trail[start:], " -> ")+" -> "+name,
					"delete one of those dependencies")
			default:
				visit(next, trail)
			}
		}
	}
	for i := range addons {
		visit(i, nil)
	}
}
