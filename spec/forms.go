package spec

import (
	"net/netip"
	"reflect"
)

// This file tells the walker what a type's Go shape cannot.

// enum is a string type with a fixed set of values.
type enum interface{ choices() []string }

func names[T ~string](values ...T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

func (Role) choices() []string          { return names(Roles()...) }
func (TaintEffect) choices() []string   { return names(NoSchedule, PreferNoSchedule, NoExecute) }
func (NetworkPlugin) choices() []string { return names(PluginRouted, PluginNone) }
func (DNSProvider) choices() []string   { return names(DNSCoreDNS, DNSNone) }
func (HookPlace) choices() []string     { return names(OnHost, Local) }
func (FailurePolicy) choices() []string { return names(Fail, Warn) }
func (Approval) choices() []string      { return names(ApproveNever, ApproveDestructive, ApproveAlways) }
func (Addressing) choices() []string    { return names(AddressByPath, AddressByHost) }
func (Day) choices() []string           { return names(days()...) }
func (ComponentName) choices() []string { return names(componentNames()...) }

func (Event) choices() []string {
	return names(PreCreate, PostCreate, PreDestroy, PostDestroy, PreJoin, PostJoin, PreRemove, PostRemove, PreUpgrade,
		PostUpgrade, PreReboot, PostReboot, Reimage)
}

// shorthand is a struct that the file may give as one scalar, which then sets these keys.
type shorthand interface{ shorthandKeys() []string }

func (Package) shorthandKeys() []string { return []string{"debian", "rhel"} }
func (Addon) shorthandKeys() []string   { return []string{"path"} }

// howToWrite is the remedy for a value that does not fit its type.
func howToWrite(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[Version]():
		return "write all three numbers, as in 1.34.3"
	case reflect.TypeFor[Duration]():
		return "write a number with the unit s, m or h, as in 90s or 1h30m"
	case reflect.TypeFor[TimeOfDay]():
		return "write hours and minutes, as in 02:00 or 22:30"
	case reflect.TypeFor[Share]():
		return "write a count such as 2, or a percentage such as 25%"
	case reflect.TypeFor[netip.Addr]():
		return "write one such as 198.51.100.10 or 2001:db8::10, with no name, prefix length, port or leading zeros"
	case reflect.TypeFor[Ranges]():
		return `write a range such as 10.244.0.0/16, or for dual stack two such as [10.244.0.0/16, "fd00:244::/56"]`
	case reflect.TypeFor[Secret]():
		return "keep the secret out of the file, and write {fromEnv: " + SecretPrefix + "NAME}"
	case reflect.TypeFor[Value]():
		return "write text, or {fromEnv: " + SecretPrefix + "NAME}"
	case reflect.TypeFor[Values]():
		return "write a file's name, or a map of values"
	case reflect.TypeFor[Chart]():
		return "write {repository: URL, name: NAME, version: VERSION}, or use path for a chart in this repository"
	case reflect.TypeFor[ArgValues]():
		return `write a value such as true or "", or a list of values`
	case reflect.TypeFor[Taint]():
		return "write {key: KEY, value: VALUE, effect: NoSchedule}"
	case reflect.TypeFor[Host]():
		return "write {name: NAME, address: ADDRESS, roles: [worker]}"
	}
	if values, ok := reflect.Zero(t).Interface().(enum); ok {
		return "use " + oneOf(values.choices())
	}
	switch t.Kind() {
	case reflect.Struct:
		return "give it keys from " + oneOf(fieldsOf(t).names) + ", with a space after each colon"
	case reflect.Map:
		return "write KEY: VALUE pairs, with a space after each colon"
	case reflect.Slice:
		return `start each item with "- ", or write them in brackets`
	case reflect.Bool:
		return "write true or false"
	case reflect.Int:
		return "write it in digits alone"
	}
	return "write one value, in quotes if it holds a colon or starts with a bracket"
}

// howToWriteAt is howToWrite with an example that the key would take.
func howToWriteAt(at keyPath, t reflect.Type) string {
	switch {
	case at == serviceKey:
		return `write a range such as 10.96.0.0/12, or for dual stack two such as [10.96.0.0/12, "fd00:96::/112"]`
	case at == at.parent().key("internalAddressIPv6"):
		return "write an IPv6 address such as 2001:db8::11, without brackets or a prefix length"
	}
	return howToWrite(t)
}

// howToFill is the remedy for a section with nothing in it.
func howToFill(t reflect.Type) string {
	if t == reflect.TypeFor[Chart]() {
		return howToWrite(t)
	}
	return "give it keys, write {} for the defaults, or delete it"
}

// howToAdd is the remedy for a required key that is missing.
func howToAdd(at keyPath, t reflect.Type) string {
	switch {
	case at == "apiVersion":
		return "add apiVersion: " + APIVersion
	case at == "kind":
		return "add kind: " + Kind
	case at == "name":
		return "add it; if this file is only a base, name a cluster file that extends it"
	case t == reflect.TypeFor[Kubernetes]():
		return "add kubernetes: {version: " + DefaultKubernetesVersion().String() + "}, with the release that you want"
	case t == reflect.TypeFor[[]Role]():
		return "add a list with " + oneOf(names(Roles()...))
	case t.Kind() == reflect.Slice:
		return "add a list, and for each item " + howToWrite(t.Elem())
	case t == reflect.TypeFor[string]():
		return "add it"
	}
	return "add it: " + howToWrite(t)
}
