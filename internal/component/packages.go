package component

import (
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// PackageName is a package's name on a system, or nothing if it has none there. A pinned one's is NAME=VERSION.
func PackageName(wanted spec.Package, system facts.System) string {
	if system.Family == facts.RHEL {
		return wanted.RHEL
	}
	return wanted.Debian
}

// wantedPackages lists what the file and the kernel ask of the machine.
func wantedPackages(cluster *spec.Cluster, machine Machine, system facts.System) (names []string) {
	for _, wanted := range slices.Concat(
		kernelPackages(machine.Roles, system), cluster.PackagesOf(machine.Entry, machine.Roles),
	) {
		if name := PackageName(wanted, system); name != "" {
			names = append(names, name)
		}
	}
	return oncePerPackage(names)
}

// oncePerPackage keeps the first pin of each package, or else its bare name.
func oncePerPackage(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	chosen := map[string]string{}
	for _, written := range names {
		if name := bareName(written); !isPin(chosen[name]) {
			chosen[name] = written
		}
	}
	return slices.Sorted(maps.Values(chosen))
}

func isPin(written string) bool { return strings.Contains(written, "=") }

func bareName(written string) string {
	name, _ := spec.SplitPin(written)
	return name
}

// MissingPackages lists what a machine lacks, or has in another version than the pinned one.
func MissingPackages(cluster *spec.Cluster, machine Machine, have facts.Host) []string {
	missing := slices.DeleteFunc(wantedPackages(cluster, machine, have.System), func(name string) bool {
		return have.Packages[name]
	})
	for _, tool := range toolsOf(cluster, machine, have.System) {
		if !have.Commands[tool.Command] {
			missing = append(missing, PackageName(tool.Package, have.System))
		}
	}
	return oncePerPackage(missing)
}

// MissingExtraPackages is the part of MissingPackages that only the cluster file asks for.
func MissingExtraPackages(cluster *spec.Cluster, machine Machine, have facts.Host) []string {
	needed := MissingPackages(&spec.Cluster{}, Machine{Roles: spec.Roles()}, have)
	return slices.DeleteFunc(MissingPackages(cluster, machine, have), func(name string) bool {
		return slices.Contains(needed, bareName(name))
	})
}

// AbsentPackages is the part of MissingPackages that replaces nothing which is installed.
func AbsentPackages(cluster *spec.Cluster, machine Machine, have facts.Host) []string {
	return slices.DeleteFunc(MissingPackages(cluster, machine, have), func(name string) bool {
		return isPin(name) && have.Packages[bareName(name)]
	})
}

// PinsInPlace lists the pins that a machine meets. No other package may move those as it is installed.
func PinsInPlace(cluster *spec.Cluster, machine Machine, have facts.Host) []string {
	return slices.DeleteFunc(wantedPackages(cluster, machine, have.System), func(name string) bool {
		return !isPin(name) || !have.Packages[name]
	})
}

// SettlePackages edits facts to what the probe would find once nothing is missing but the exceptions.
func SettlePackages(cluster *spec.Cluster, machine Machine, host *facts.Host, except ...string) {
	for _, tool := range toolsOf(cluster, machine, host.System) {
		host.Commands[tool.Command] = true
	}
	for _, name := range wantedPackages(cluster, machine, host.System) {
		if slices.Contains(except, name) {
			continue
		}
		if isPin(name) {
			maps.DeleteFunc(host.Packages, func(other string, _ bool) bool { return bareName(other) == bareName(name) })
		}
		host.Packages[name], host.Packages[bareName(name)] = true, true
	}
}
