package lab

import (
	_ "embed"
	"os"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
)

//go:embed scripts/boot.sh
var bootScript string

// containerSpec describes one boot of the host to runc.
func (h *Host) containerSpec(cgroup string) (*specs.Spec, error) {
	readOnly, err := machineWidePaths()
	if err != nil {
		return nil, err
	}
	capabilities := hostCapabilities()
	return &specs.Spec{
		Version:  "1.0.2",
		Hostname: h.Name,
		Root:     &specs.Root{Path: h.path("root")},
		Process: &specs.Process{
			Args: []string{"/bin/sh", "-c", bootScript},
			Cwd:  "/",
			User: specs.User{Umask: new(uint32(0o022))},
			Env: []string{
				"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
				"container=keelson-lab",
				"SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1", // systemd 257 refuses cgroup v1 otherwise
			},
			Capabilities: &specs.LinuxCapabilities{
				Bounding: capabilities, Effective: capabilities, Permitted: capabilities,
			},
		},
		Mounts: h.mounts(),
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.MountNamespace}, {Type: specs.CgroupNamespace},
				{Type: specs.NetworkNamespace, Path: h.path("netns")},
			},
			CgroupsPath: cgroupPath(cgroup),
			Resources: &specs.LinuxResources{
				Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}, // runc adds its defaults
				Memory:  &specs.LinuxMemory{Limit: new(int64(2 << 30))},
				Pids:    &specs.LinuxPids{Limit: new(int64(2000))},
			},
			// A new namespace may copy the machine's value; a blank host does not forward.
			Sysctl:        map[string]string{"net.ipv4.ip_forward": "0"},
			ReadonlyPaths: readOnly,
			MaskedPaths:   []string{"/proc/kcore", "/proc/acpi", "/proc/scsi", "/sys/firmware"},
		},
	}, nil
}

func (h *Host) mounts() []specs.Mount {
	fresh := func(kind, at string, options ...string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: at, Options: append(options, "nosuid")}
	}
	bind := func(source, at string) specs.Mount {
		return specs.Mount{Type: "bind", Source: source, Destination: at, Options: []string{"bind"}}
	}
	return []specs.Mount{
		fresh("proc", "/proc", "nodev", "noexec"),
		fresh("tmpfs", "/dev", "mode=755"),
		fresh("devpts", "/dev/pts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
		fresh("tmpfs", "/dev/shm", "nodev", "mode=1777"),
		fresh("mqueue", "/dev/mqueue", "nodev", "noexec"),
		fresh("sysfs", "/sys", "nodev", "noexec", "ro"),
		fresh("cgroup", cgroupRoot, "nodev", "noexec", "rw"),
		fresh("tmpfs", "/run", "nodev", "mode=755"),
		bind("/dev/null", "/dev/kmsg"), // the kubelet opens it
		// An overlay cannot stand on another.
		bind(h.path("disk/containerd"), "/var/lib/containerd"),
		bind(h.path("disk/kubelet"), "/var/lib/kubelet"),
	}
}

// machineWidePaths lists what in /proc a host must not write: of the sysctls,
// only the network's belong to a namespace.
func machineWidePaths() ([]string, error) {
	entries, err := os.ReadDir("/proc/sys")
	if err != nil {
		return nil, err
	}
	paths := []string{"/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"}
	for _, entry := range entries {
		paths = append(paths, "/proc/sys/"+entry.Name())
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "/proc/sys/net" }), nil
}
