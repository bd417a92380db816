package preflight

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	// leastSpace is less than a Node's binaries take, and the size of one segment of etcd's log.
	leastSpace, ampleSpace = 60 * mib, 2 * gib
	// leastInodes is fewer than a Node's own files take.
	leastInodes = 100
	// These leave room for what the kernel keeps of a machine with 2 GiB, or with 1.
	serverMemory, nodeMemory = 1700 * mib, 850 * mib

	toleratedSkew = 5 * time.Second

	moreRoom = "free some space, or mount a larger disk there"
)

func size(bytes uint64) string {
	if bytes < gib {
		return fmt.Sprintf("%d MiB", bytes/mib)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/gib)
}

// Platform finds what rules a machine out for every role.
func Platform(system facts.System) (found Findings) {
	if !system.Systemd {
		found.add(System, Failed, "install a system that has it, such as Debian",
			"the machine does not run systemd, which Keelson needs")
	}
	if system.Arch != "amd64" && system.Arch != "arm64" {
		found.add(System, Failed, "use another machine, or a 64-bit system",
			"the machine is %s, and Keelson supports amd64 and arm64", system.Arch)
	}
	return found
}

func (s *Site) tools(h host) (found Findings) {
	missing := component.MissingPackages(s.cluster, component.Machine{Entry: h.Host, Roles: h.Roles}, h.have)
	if len(missing) > 0 && h.have.System.Family == "" {
		found.add(System, Failed, "install them yourself",
			"the host lacks %s, and Keelson knows only the package managers of Debian and RHEL",
			strings.Join(missing, ", "))
	} else if !h.have.Commands["ip"] && h.isNew() {
		found.add(System, Warning, "install iproute2 and check again",
			"ports and routes cannot be checked without ss and ip")
	}
	return found
}

func (h host) modules() (found Findings) {
	system := h.have.System
	if !spec.IsNode(h.Roles) || system.Container {
		return nil
	}
	if disabled := h.have.Fitness.DisabledModules; len(disabled) > 0 {
		found.add(System, Failed, "delete their `install` lines from the files in /etc/modprobe.d",
			"modprobe is told not to load modules that pods need: %s", strings.Join(disabled, ", "))
	}
	if len(system.MissingModules) == 0 {
		return found
	}
	result, remedy := Failed, "update and reboot it, so that the kernel that runs is one whose modules are installed"
	if name := component.ModulePackage(system); name != "" {
		result, remedy = Warning, "Keelson installs "+name+"; if its sources no longer have that, update and reboot it"
	}
	found.add(System, result, remedy, "its kernel %s cannot load %s", system.Kernel,
		strings.Join(system.MissingModules, ", "))
	return found
}

// cgroups follows the kubelet, which tests for controllers at its start only under v1.
// Under v2 it starts, and then no pod with a limit on its memory does.
func (s *Site) cgroups(h host) (found Findings) {
	fitness, needed := h.have.Fitness, []string{"cpu", "cpuset", "memory"}
	if !spec.IsNode(h.Roles) || fitness.CgroupVersion == 0 {
		return nil
	}
	v1 := fitness.CgroupVersion == 1
	if v1 {
		needed = append(needed, "cpuacct")
	}
	missing := slices.DeleteFunc(needed, func(name string) bool { return slices.Contains(fitness.Controllers, name) })
	if len(missing) > 0 {
		found.add(Cgroups, failedIf(v1 || slices.Contains(missing, "memory")),
			"turn them on in the kernel's command line, as with cgroup_enable=memory, "+
				"or delegate them to the container",
			"cgroup v%d lacks controllers that the kubelet needs: %s",
			fitness.CgroupVersion, strings.Join(missing, ", "))
	} else if v1 && s.cluster.Kubernetes.Version.Minor >= 35 {
		found.add(Cgroups, Warning, "boot with systemd.unified_cgroup_hierarchy=1",
			"the machine uses cgroup v1, which Kubernetes has deprecated")
	}
	return found
}

// disks warns of each file system once, however many directories are on it.
func (s *Site) disks(h host) (found Findings) {
	dirs := s.cluster.DataDirs
	node := spec.IsNode(h.Roles)
	kubelet := s.cluster.Component(h.Host, spec.ComponentKubelet)
	thresholds := kubelet.EvictionHard()
	said := map[string]Result{}
	for _, directory := range []struct {
		path string
		// unfilled is set while what must be written there has not been.
		used, unfilled bool
		// evictsAt is the kubelet's threshold, in percent.
		evictsAt uint64
	}{
		{component.BinaryDir, node, len(h.have.Binaries) == 0, 0},
		{dirs.Etcd, h.Has(spec.RoleEtcd), !h.have.EtcdData, 0},
		{dirs.Kubelet, node, false, percent(thresholds["nodefs.available"])},
		{dirs.Images(), node, false, percent(thresholds["imagefs.available"])},
	} {
		disk, known := h.have.Fitness.Disks[directory.path]
		if !known || !directory.used || said[disk.ID] == Failed {
			continue
		}
		switch {
		case directory.unfilled && disk.Free < leastSpace:
			found.add(Disk, Failed, moreRoom, "the disk of %s has %s free, too little for what goes there",
				directory.path, size(disk.Free))
		case said[disk.ID] == Warning:
			continue
		case disk.Available < disk.Size/100*directory.evictsAt:
			found.add(Disk, Warning, moreRoom,
				"the disk of %s has %s of %s free, and the kubelet evicts pods below %d%%",
				directory.path, size(disk.Available), size(disk.Size), directory.evictsAt)
		case disk.Available < ampleSpace:
			found.add(Disk, Warning, moreRoom, "the disk of %s has only %s free", directory.path, size(disk.Available))
		default:
			continue
		}
		said[disk.ID] = found[len(found)-1].Result
	}
	return found
}

// mounts finds the ways in which a disk cannot be used, other than too little room for binaries and data.
func (s *Site) mounts(h host) (found Findings) {
	dirs := s.cluster.DataDirs
	data := []component.Directory{{Path: dirs.Kubelet, NodesOnly: true}, {Path: dirs.Images(), NodesOnly: true}}
	if h.Has(spec.RoleEtcd) {
		data = append(data, component.Directory{Path: dirs.Etcd})
	}
	// The room on these disks has a check of its own.
	measured := map[string]bool{h.have.Fitness.Disks[component.BinaryDir].ID: spec.IsNode(h.Roles)}
	for _, directory := range data {
		measured[h.have.Fitness.Disks[directory.Path].ID] = spec.IsNode(h.Roles)
	}
	said := map[facts.Disk]bool{}
	for _, directory := range slices.Concat(component.FixedDirs(), data) {
		disk, known := h.have.Fitness.Disks[directory.Path]
		mount := facts.Disk{ID: disk.ID, ReadOnly: disk.ReadOnly, NoExec: disk.NoExec && directory.Programs}
		if !known || said[mount] || directory.NodesOnly && !spec.IsNode(h.Roles) {
			continue
		}
		said[mount] = true
		switch {
		case mount.ReadOnly:
			found.add(Disk, Failed, "mount it read-write, or mount another disk there",
				"the disk of %s is mounted read-only", directory.Path)
		case mount.NoExec:
			found.add(Disk, Failed, "mount it with exec, or mount another disk there",
				"the disk of %s is mounted noexec, and programs go there", directory.Path)
		case disk.Free < mib && !measured[disk.ID]:
			found.add(Disk, Failed, moreRoom, "the disk of %s is full", directory.Path)
		case disk.Inodes > 0 && disk.FreeInodes < max(leastInodes, disk.Inodes/20):
			found.add(Disk, failedIf(disk.FreeInodes < leastInodes), "delete small files there, or mount another disk",
				"the disk of %s has %d of %d inodes free", directory.Path, disk.FreeInodes, disk.Inodes)
		}
	}
	return found
}

// percent is 0 for a threshold that is no whole percentage, and for 100%, which also turns eviction off.
func percent(threshold string) uint64 {
	digits, isShare := strings.CutSuffix(threshold, "%")
	share, err := strconv.ParseUint(digits, 10, 64)
	if !isShare || err != nil || share >= 100 {
		return 0
	}
	return share
}

// sets reports whether the cluster file gives a component one of these flags or settings.
func sets(custom spec.Component, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return custom.ExtraArgs[name] != nil || custom.Config[name] != nil
	})
}

func (h host) memory() (found Findings) {
	switch memory := h.have.Fitness.Memory; {
	case memory == 0:
	case h.Has(spec.RoleControlPlane) && memory < serverMemory:
		found.add(Memory, Warning, "give it 2 GiB or more", "%s of memory is little for a control plane", size(memory))
	case spec.IsNode(h.Roles) && memory < nodeMemory:
		found.add(Memory, Warning, "give it 1 GiB or more", "%s of memory is little for a Node", size(memory))
	}
	return found
}

func (s *Site) clock(h host) (found Findings) {
	const remedy = "set the one that is wrong, as with `timedatectl set-ntp true`"
	skew, side := h.have.Fitness.Skew, "ahead of"
	if skew.Abs() <= toleratedSkew || !spec.IsNode(h.Roles) {
		return nil
	}
	if skew < 0 {
		side = "behind"
	}
	problem := fmt.Sprintf("its clock is %s %s that of the machine that runs Keelson",
		skew.Abs().Round(time.Second), side)
	// A worker that joins a running cluster has to accept only certificates that are old already.
	seesNew := h.Has(spec.RoleEtcd) || h.Has(spec.RoleControlPlane) || !s.census().running
	if skew < -pki.Backdating && seesNew || skew > s.cluster.Certificates.Lifetime.Duration {
		found.add(Clock, Failed, remedy, "%s, so new certificates are not valid there", problem)
	} else {
		found.add(Clock, Warning, remedy, "%s", problem)
	}
	return found.unless(h.isNew() && len(s.cluster.PackagesOf(h.Host, h.Roles)) > 0, "one of its packages")
}
