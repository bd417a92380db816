package component

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// SystemScript prepares the kernel.
const SystemScript = ScriptDir + "/system"

func (l *Layout) system(machine Machine) Component {
	custom := l.custom(machine, Kubelet)
	keepsSwap := string(custom.Config["failSwapOn"]) == "false" ||
		slices.Contains(custom.ExtraArgs["fail-swap-on"], "false")
	kernel := struct {
		Node, Container, KeepsSwap   bool
		Modules, Script, ForwardIPv6 string
		Sysctls                      []sysctl
	}{
		Node: spec.IsNode(machine.Roles), Container: machine.System.Container, KeepsSwap: keepsSwap,
		Modules: strings.Join(KernelModules(), " "), Script: SystemScript, Sysctls: sysctlsOf(machine, l.Spec.Network),
	}
	var forwarding []File
	if kernel.Node && l.Spec.Network.DualStack() {
		kernel.ForwardIPv6 = forwardIPv6Script
		forwarding = []File{newFile(forwardIPv6Script, 0o755, render("forward-ipv6.sh", kernel))}
	}
	return Component{Files: append([]File{
		newFile(SystemScript, 0o755, render("system.sh", kernel)),
		publicFile(UnitDir+"/"+System.Unit(), render("system.service", kernel)),
		// The script sets these too. The file keeps `sysctl --system` from undoing it.
		publicFile("/etc/sysctl.d/99-zz-keelson.conf", render("sysctl.conf", kernel)),
	}, forwarding...)}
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
