package component

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

const systemScript = ScriptDir + "/system"

func (l *Layout) system(machine Machine) Component {
	custom := l.custom(machine, Kubelet)
	keepsSwap := string(custom.Config["failSwapOn"]) == "false" ||
		slices.Contains(custom.ExtraArgs["fail-swap-on"], "false")
	script := newFile(systemScript, 0o755, render("system.sh", struct {
		Container, KeepsSwap bool
		Modules              string
	}{machine.System.Container, keepsSwap, strings.Join(KernelModules(), " ")}))
	return Component{Files: []File{
		script,
		publicFile(UnitDir+"/"+System.Unit(), render("system.service", script.Path)),
		// The script sets these too. The file keeps `sysctl --system` from undoing it.
		publicFile("/etc/sysctl.d/99-zz-keelson.conf", render("sysctl.conf", "")),
	}}
}

// Tool is a command that a host needs, with the package that brings it.
type Tool struct {
	Command string
	Package spec.Package
}

// Tools lists the commands that a host with these roles needs.
func Tools(roles []spec.Role, system facts.System) []Tool {
	tools := []Tool{
		{"haproxy", spec.Package{Debian: "haproxy", RHEL: "haproxy"}},
		{"tar", spec.Package{Debian: "tar", RHEL: "tar"}},
	}
	if !spec.IsNode(roles) {
		return tools
	}
	tools = append(tools,
		Tool{"ip", spec.Package{Debian: "iproute2", RHEL: "iproute"}},
		Tool{"iptables", spec.Package{Debian: "iptables", RHEL: "iptables"}},
		Tool{"conntrack", spec.Package{Debian: "conntrack", RHEL: "conntrack-tools"}},
	)
	if !system.Container {
		tools = append(tools, Tool{"modprobe", spec.Package{Debian: "kmod", RHEL: "kmod"}})
	}
	return tools
}

// KernelModules lists those that every Node loads.
func KernelModules() []string { return []string{"overlay", "br_netfilter", "nf_conntrack"} }

// ModulePackage is the package with the modules that a RHEL system lacks. Without the kernel's version in its name,
// it would bring those of the newest.
func ModulePackage(system facts.System) string {
	if system.Family != facts.RHEL || len(system.MissingModules) == 0 {
		return ""
	}
	return "kernel-modules-extra-" + system.Kernel
}

// kernelPackages are those that a Node needs for the sake of its kernel, and that bring no command.
func kernelPackages(roles []spec.Role, system facts.System) (packages []spec.Package) {
	if name := ModulePackage(system); name != "" && spec.IsNode(roles) {
		packages = append(packages, spec.Package{RHEL: name})
	}
	if hasContainerPolicy(system) && spec.IsNode(roles) {
		packages = append(packages, spec.Package{RHEL: "container-selinux"})
	}
	return packages
}

// PackageName is a package's name on a system, or nothing if it has none there.
func PackageName(wanted spec.Package, system facts.System) string {
	if system.Family == facts.RHEL {
		return wanted.RHEL
	}
	return wanted.Debian
}

// MissingPackages lists what a host with these roles lacks.
func MissingPackages(cluster *spec.Cluster, roles []spec.Role, have facts.Host) []string {
	var missing []string
	for _, tool := range Tools(roles, have.System) {
		if !have.Commands[tool.Command] {
			missing = append(missing, PackageName(tool.Package, have.System))
		}
	}
	for _, wanted := range slices.Concat(kernelPackages(roles, have.System), cluster.Packages.For(roles)) {
		if name := PackageName(wanted, have.System); name != "" && !have.Packages[name] {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// MissingExtraPackages is the part of MissingPackages that only the cluster file asks for.
func MissingExtraPackages(cluster *spec.Cluster, roles []spec.Role, have facts.Host) []string {
	needed := MissingPackages(&spec.Cluster{}, spec.Roles(), have)
	return slices.DeleteFunc(MissingPackages(cluster, roles, have), func(name string) bool {
		return slices.Contains(needed, name)
	})
}

// SettlePackages edits facts to what the probe would find once nothing is missing but the exceptions.
func SettlePackages(cluster *spec.Cluster, roles []spec.Role, host *facts.Host, except ...string) {
	for _, tool := range Tools(roles, host.System) {
		host.Commands[tool.Command] = true
	}
	for _, wanted := range slices.Concat(kernelPackages(roles, host.System), cluster.Packages.For(roles)) {
		if name := PackageName(wanted, host.System); !slices.Contains(except, name) {
			host.Packages[name] = true
		}
	}
}
