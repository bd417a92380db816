package spec

import (
	"encoding/json"
	"reflect"
	"slices"
)

// This file is for those who describe a running cluster as a cluster file.

// Owns reports whether Keelson must set a flag, given with its dashes, or a config key, with dots between its levels.
func Owns(component ComponentName, setting string) bool {
	_, isOwned := findSetting(component, classOwned, settingName(setting))
	return isOwned
}

// Objection gives Parse's first objection to a component's settings, if they stood in this cluster's file.
func (c *Cluster) Objection(name ComponentName, component Component) (objection Error, objects bool) {
	r := newReport(&sourceFile{})
	for _, file := range component.Files {
		r.checkFilePath("", file.Path, c.DataDirs)
	}
	// The rest of a file's checks ask which keys were written.
	component.Files = nil
	r.checkComponents("", c, Components{name: component})
	if len(r.errors) == 0 {
		return Error{}, false
	}
	return r.errors[0], true
}

// ConfigValues lists what a component's configuration file sets, by keys with dots between their levels. A map or a
// list is one value. It leaves out the zeros that mean "not set", with which installers fill these files.
func ConfigValues(component ComponentName, config []byte) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	if t := configType(component); t != nil {
		addConfigValues(values, "", config, t)
	}
	return values
}

func addConfigValues(values map[string]json.RawMessage, prefix string, section []byte, t reflect.Type) {
	var given map[string]json.RawMessage
	// What is no map sets nothing.
	_ = json.Unmarshal(section, &given)
	known := configKeys(t)
	for key, value := range given {
		keyType, isKnown := known[key]
		optional := isKnown && keyType.Kind() == reflect.Pointer
		if optional {
			keyType = keyType.Elem()
		}
		// The kubelet takes an empty list here for "enforce nothing".
		zeroCounts := optional || key == "enforceNodeAllocatable"
		isZero := slices.Contains([]string{`0`, `""`, `"0"`, `"0s"`, `false`, `{}`, `[]`}, string(value))
		switch {
		case string(value) == "null" || isZero && !zeroCounts:
		case isKnown && keyType.Kind() == reflect.Struct && value[0] == '{':
			addConfigValues(values, prefix+key+".", value, keyType)
		default:
			values[prefix+key] = value
		}
	}
}
