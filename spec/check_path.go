package spec

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	safePath    = regexp.MustCompile(`^[-\w./]+$`)
	windowsRoot = regexp.MustCompile(`^[A-Za-z]:[/\\]`)
)

// within reports whether a clean path is the directory or lies below it.
func within(name, directory string) bool {
	return name == directory || directory == "/" || strings.HasPrefix(name, directory+"/")
}

// checkRepositoryPath allows "..": only the reader of the commit knows where the repository ends.
func (r *report) checkRepositoryPath(at keyPath, name string) bool {
	const relative = "commit it, and give its path from the cluster file's directory"
	switch {
	case !r.checkLine(at, name):
	case strings.Contains(name, "://"):
		r.add(at, "a URL is not a path in the repository", "download it, "+relative)
	case path.IsAbs(name) || strings.HasPrefix(path.Clean(name), "~/") || windowsRoot.MatchString(path.Clean(name)):
		r.add(at, quote(name)+" is an absolute path", relative)
	case strings.Contains(name, `\`):
		r.add(at, quote(name)+" holds a backslash", "separate directories with /")
	default:
		return true
	}
	return false
}

func (r *report) checkRepositoryFile(at keyPath, name string) {
	if name == "" || !r.checkRepositoryPath(at, name) {
		return
	}
	if base := path.Base(path.Clean(name)); base == "." || base == ".." {
		r.add(at, quote(name)+" is a directory", "name a file")
	}
}

func (r *report) checkHostPath(at keyPath, name string) bool {
	switch {
	case !r.checkLine(at, name):
	case !path.IsAbs(name):
		r.add(at, quote(name)+" is not an absolute path", "start it with /")
	case path.Clean(name) != name:
		r.add(at, quote(name)+" is not a clean path", "write "+quote(path.Clean(name)))
	default:
		return true
	}
	return false
}

func (r *report) checkFilePath(at keyPath, name string, dirs DataDirs) {
	if !r.checkHostPath(at, name) {
		return
	}
	const remedy = "use a path such as /etc/kubernetes/audit-policy.yaml"
	if slices.ContainsFunc(ownedFiles(), func(file string) bool { return within(name, file) }) {
		r.add(at, "Keelson writes its own file here", remedy)
		return
	}
	// Such a file would become readable by root alone, and could shut Keelson out.
	system := []string{
		"/bin", "/boot", "/sbin", "/usr/bin", "/usr/sbin", "/etc/fstab", "/etc/group", "/etc/hosts",
		"/etc/nsswitch.conf", "/etc/pam.d", "/etc/passwd", "/etc/resolv.conf", "/etc/shadow", "/etc/ssh",
		"/etc/sudoers", "/etc/sudoers.d",
	}
	if slices.ContainsFunc(system, func(file string) bool { return within(name, file) }) {
		r.add(at, "the system depends on this path", "edit it with a hook, or "+remedy)
		return
	}
	closed := []string{
		"/etc/kubernetes/pki", "/etc/keelson", "/opt/keelson", "/var/lib/keelson", "/usr/local/lib/systemd/system",
		"/proc", "/sys", "/dev",
	}
	if !isSystemDirectory(dirs.Etcd) {
		closed = append(closed, dirs.Etcd)
	}
	for _, directory := range closed {
		if within(name, directory) {
			r.add(at, "no file can be put in "+directory, remedy)
			return
		}
		if within(directory, name) {
			r.add(at, quote(name)+" is a directory", remedy)
			return
		}
	}
}

// isSystemDirectory reports whether others keep files in the directory, which
// cleanup would take, or whether it is emptied at boot.
func isSystemDirectory(name string) bool {
	shared := []string{
		"/", "/home", "/media", "/mnt", "/opt", "/root", "/srv", "/var", "/var/cache", "/var/lib", "/var/local",
		"/var/opt", "/var/spool",
	}
	closed := []string{
		"/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp", "/usr",
		"/opt/cni", "/opt/keelson", "/var/lib/apt", "/var/lib/cni", "/var/lib/dpkg", "/var/lib/keelson", "/var/lib/rpm",
		"/var/lib/systemd", "/var/lock", "/var/log", "/var/run", "/var/tmp",
	}
	return slices.Contains(shared, name) || path.Dir(name) == "/home" ||
		slices.ContainsFunc(closed, func(directory string) bool { return within(name, directory) })
}

func (r *report) checkDataDirs(dirs DataDirs) {
	type dataDir struct{ key, path string }
	var sound []dataDir
	for _, dir := range []dataDir{{"etcd", dirs.Etcd}, {"kubelet", dirs.Kubelet}, {"containerd", dirs.Images()}} {
		at := keyPath("dataDirs").key(dir.key)
		switch {
		case !r.checkHostPath(at, dir.path):
		case !safePath.MatchString(dir.path):
			r.add(at, quote(dir.path)+" holds characters that are not safe in a data directory's name",
				"use letters, digits and . _ - /")
		case isSystemDirectory(dir.path):
			r.add(at, quote(dir.path)+" is a system directory, or lies in one",
				"give it a directory of its own, such as /data/"+dir.key)
		default:
			for _, other := range sound {
				if !within(dir.path, other.path) && !within(other.path, dir.path) {
					continue
				}
				if !r.given(at) {
					at = keyPath("dataDirs").key(other.key)
				}
				r.add(at, "the directories of "+other.key+" and "+dir.key+" are the same, or one lies in the other",
					"put them side by side")
			}
			sound = append(sound, dir)
		}
	}
}

// ownedFiles lists what Keelson writes in directories that the file may use too.
func ownedFiles() []string {
	return []string{
		"/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/kubelet.conf", "/etc/kubernetes/proxy.conf",
		"/etc/kubernetes/scheduler.conf", "/etc/kubernetes/encryption.yaml", "/etc/kubernetes/kubelet.yaml",
		"/etc/kubernetes/kube-proxy.yaml", "/etc/kubernetes/scheduler.yaml",
		"/etc/containerd/config.toml", "/etc/cni/net.d/10-keelson.conflist", "/etc/sysctl.d/99-zz-keelson.conf",
	}
}
