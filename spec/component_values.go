package spec

import (
	"encoding/json"
	"slices"
	"strings"
)

// values gives a flag's items, or a key's one value. It is nil when the setting is not given.
func (c Component) values(name settingName) []string {
	if flag, isFlag := name.flag(); isFlag {
		return listItems(c.ExtraArgs[flag])
	}
	var value json.RawMessage
	section := c.Config
	for key := range strings.SplitSeq(string(name), ".") {
		value = section[key]
		if value == nil {
			return nil
		}
		section = nil
		// What is no map has no keys to find.
		_ = json.Unmarshal(value, &section)
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return []string{text}
}

// lastValue is that of the first of the names that is given.
func (c Component) lastValue(names ...settingName) string {
	for _, name := range names {
		if values := c.values(name); len(values) > 0 {
			return values[len(values)-1]
		}
	}
	return ""
}

// listItems reads a flag as Kubernetes reads a list: repeated, with commas, or both.
func listItems(values ArgValues) (items []string) {
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

// Flags lays the file's flags for a component over Keelson's own. Most replace the one of their name. Some add to
// it, and some displace others.
func (c Component) Flags(component ComponentName, own map[string]string) map[string]ArgValues {
	all := make(map[string]ArgValues, len(own)+len(c.ExtraArgs))
	for flag, value := range own {
		if c.excluder(component, flagSetting(flag)) == "" {
			all[flag] = ArgValues{value}
		}
	}
	for flag, values := range c.ExtraArgs {
		if _, adds := findSetting(component, classAdditive, flagSetting(flag)); adds && all[flag] != nil {
			values = addItems(all[flag], values)
		}
		all[flag] = values
	}
	return all
}

// addItems puts first what the given list lacks. One that lacks nothing keeps its order and its form.
func addItems(own, given ArgValues) ArgValues {
	items := slices.DeleteFunc(listItems(given), func(item string) bool { return item == "" })
	missing := slices.DeleteFunc(listItems(own), func(item string) bool { return slices.Contains(items, item) })
	if len(missing) == 0 {
		return given
	}
	return ArgValues{strings.Join(append(missing, items...), ",")}
}

// excluder is the given flag that cannot stand beside this one, if any.
func (c Component) excluder(component ComponentName, name settingName) settingName {
	for _, row := range settings()[component] {
		if !row.excludes.match(name) {
			continue
		}
		// The last value counts, and an empty one turns the flag off.
		if values := c.values(row.names[0]); len(values) > 0 && values[len(values)-1] != "" {
			return row.names[0]
		}
	}
	return ""
}
