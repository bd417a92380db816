package vet

import (
	"cmp"
	"fmt"

	"keelson.dev/keelson/internal/inherited/carry"
	"keelson.dev/keelson/spec"
)

// settings judges the components' flags, configuration, variables and files.
func (c *check) settings(file File) {
	differences, losses := carry.Compare(c.seen, file)
	for _, loss := range losses {
		const format = "%s's %s cannot be carried: %s"
		if carry.Vital(loss.Component, loss.Name) {
			c.refuse(Settings, loss.Host,
				"repair it or do without it in the old cluster first, since it must not be dropped",
				format, loss.Component, loss.Name, loss.Why)
		} else {
			c.warn(Settings, loss.Host, "the host does without it from its turn on",
				format, loss.Component, loss.Name, loss.Why)
		}
	}
	for _, d := range differences {
		problem, remedy := explain(d)
		problem = fmt.Sprintf("%s's %s %s", d.Component, d.Name, problem)
		if carry.Vital(d.Component, d.Name) {
			c.refuse(Settings, d.Host, remedy+", and "+changeLater, "%s", problem)
		} else {
			c.warn(Settings, d.Host, "unless that is meant, "+remedy, "%s", problem)
		}
	}
}

func explain(d carry.Difference) (problem, remedy string) {
	key := placeOf(d.Component, d.Name)
	switch d.Kind {
	case carry.Dropped:
		return "is " + cmp.Or(d.Running, "set") + " now, and the file would drop it", "give it under " + key
	case carry.Added:
		return "is in the file, and not in use", "remove it from " + key
	case carry.Changed:
		return "is " + d.Given + " in the file, and " + d.Running + " in use", "give the value in use under " + key
	case carry.NoContent:
		return "names " + d.Given + ", which the file does not bring",
			"list it under components." + string(d.Component) + ".files, as `keelson import` does"
	}
	return "would get other content than it has now",
		"give it what the host has, in the cluster file, its source or its environment variable"
}

func placeOf(component spec.ComponentName, name carry.Name) string {
	section := map[byte]string{'-': "extraArgs", '$': "extraEnv"}[name[0]]
	if section == "" {
		section = "config"
	}
	return "components." + string(component) + "." + section
}
