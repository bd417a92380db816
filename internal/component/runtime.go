package component

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// CNIPlugins lists the network plugins that every Node gets.
func CNIPlugins() []string { return []string{"bridge", "host-local", "loopback", "portmap"} }

// BroughtContainerd is the release that Keelson runs on a system, or zero where the host's own serves.
func BroughtContainerd(cluster *spec.Cluster, system facts.System) spec.Version {
	if system.Containerd.Compare(cluster.Kubernetes.Series().LeastContainerd) >= 0 {
		return cluster.Containerd.Version
	}
	return cmp.Or(cluster.Containerd.Version, spec.DefaultContainerdVersion())
}

// ContainerdProgram is the command for containerd or its client ctr on a host: the newest of Keelson's own, if any.
func ContainerdProgram(have facts.Host, name string) string {
	program, newest := name, spec.Version{}
	for binary := range have.Binaries {
		version, err := spec.ParseVersion(strings.TrimPrefix(path.Base(path.Dir(binary)), "v"))
		if err == nil && version.Compare(newest) > 0 && binary == (Binary{"containerd", version, name}).Path() {
			program, newest = binary, version
		}
	}
	return program
}

// bring returns the directory of the programs.
func (c *Component) bring(project string, version spec.Version, names ...string) string {
	for _, name := range names {
		c.Binaries = append(c.Binaries, Binary{project, version, name})
	}
	return path.Dir(Binary{project, version, names[0]}.Path())
}

// ContainerdDropInPath gives way to the drop-ins whose names sort after it.
const ContainerdDropInPath = UnitDir + "/containerd.service.d/keelson.conf"

// containerdDropIn is laid over the unit, whoever wrote that.
type containerdDropIn struct {
	Path, ProxyFile, EnvFile, Root string
	// Program takes the place of the host's own, and Labels is a script to run before it.
	Program, Labels string
	Restricted      bool
}

func (l *Layout) containerd(machine Machine) (Component, error) {
	var component Component
	system := machine.System
	dropIn := containerdDropIn{
		Root: l.Spec.DataDirs.Containerd, EnvFile: l.envFileOf(Containerd, machine), Restricted: system.Restricted,
	}
	searchPath := []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	if pinned := l.Spec.Runc.Version; !system.Runc || !pinned.IsZero() {
		dir := component.bring("runc", cmp.Or(pinned, spec.DefaultRuncVersion()), "runc")
		searchPath = slices.Insert(searchPath, 0, dir)
	}
	if version := BroughtContainerd(l.Spec, system); !version.IsZero() {
		dir := component.bring("containerd", version, "containerd", "containerd-shim-runc-v2", "ctr")
		searchPath = slices.Insert(searchPath, 0, dir)
		if system.Containerd.IsZero() {
			component.Files = append(component.Files, service{
				Description: "containerd", Program: dir + "/containerd", Critical: true, InheritsProxy: true,
				Service: []string{"Type=notify", "Delegate=yes", "KillMode=process"},
			}.file(Containerd, machine))
		} else {
			dropIn.Program = dir + "/containerd"
		}
	}
	pluginDir := system.CNIDir
	if pluginDir == "" {
		pluginDir = component.bring("cni-plugins", spec.CNIPluginsVersion(), CNIPlugins()...)
	}
	for _, plugin := range CNIPlugins() {
		component.Copies = append(component.Copies, Copy{From: pluginDir + "/" + plugin, To: CNIDir + "/" + plugin})
	}
	if l.Spec.Proxy != nil {
		component.Files = append(component.Files, l.proxyFile())
		dropIn.ProxyFile = proxyEnvPath
	}
	dirs := l.Spec.DataDirs
	unusual := len(component.Binaries) > 0 || dirs.Containerd != "" || dirs.Kubelet != "/var/lib/kubelet"
	if hasContainerPolicy(system) && unusual {
		script := l.labelScript()
		component.Files = append(component.Files, script)
		dropIn.Labels = script.Path
	}
	dropIn.Path = strings.Join(searchPath, ":")
	component.Settings = l.Spec.ContainerdSettings(machine.Entry)
	config, err := l.containerdConfig(machine, component.Settings)
	component.Files = slices.Concat(component.Files,
		[]File{publicFile(ContainerdDropInPath, render("containerd.conf", dropIn))}, config)
	return component, err
}

// hasContainerPolicy tells whether the system needs the package container-selinux, and the labels that it defines.
func hasContainerPolicy(system facts.System) bool {
	return system.SELinux && system.Family == facts.RHEL
}

func (l *Layout) labelScript() File {
	dirs := l.Spec.DataDirs
	return newFile(ScriptDir+"/selinux-labels", 0o755, render("selinux-labels.sh", struct{ Root, Kubelet string }{
		dirs.Images(), dirs.Kubelet,
	}))
}
