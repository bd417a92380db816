package spec

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	safePath    = regexp.MustCompile(`^[-\w./]+$`)
	windowsRoot = regexp.MustCompile(`^[A-Za-z]:[/\\]`)
)

// within reports whether a clean path is the folder or lies below it.
func within(name, folder string) bool {
	return name == folder || folder == "/" || strings.HasPrefix(name, folder+"/")
}

// checkRepositoryPath allows "..": only the reader of the commit knows where the repository ends.
func (r *report) checkRepositoryPath(at keyPath, name string) bool {
	const relative = "commit it, and give its path from the cluster file's folder"
	switch {
	case !r.checkLine(at, name):
	case strings.Contains(name, "://"):
		r.add(at, "a URL is not a path in the repository", "download it, "+relative)
	case path.IsAbs(name) || strings.HasPrefix(path.Clean(name), "~/") || windowsRoot.MatchString(path.Clean(name)):
		r.add(at, quote(name)+" is an absolute path", relative)
	case strings.Contains(name, `\`):
		r.add(at, quote(name)+" holds a backslash", "separate folders with /")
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
		r.add(at, quote(name)+" is a folder", "name a file")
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
	closed := []string{"/etc/kubernetes/pki", "/etc/keelson", "/opt/keelson", "/var/lib/keelson", "/usr/local/lib/systemd/system", "/proc", "/sys", "/dev"}
	if !isSystemFolder(dirs.Etcd) {
		closed = append(closed, dirs.Etcd)
	}
	for _, folder := range closed {
		if within(name, folder) {
			r.add(at, "no file can be put in "+folder, remedy)
			return
		}
		if within(folder, name) {
			r.add(at, quote(name)+" is a folder", remedy)
			return
		}
	}
}

// isSystemFolder reports whether others keep files in the folder, which
// clean-up would take, or whether it is emptied at boot.
func isSystemFolder(name string) bool {
	shared := []string{"/", "/home", "/media", "/mnt", "/opt", "/root", "/srv", "/var", "/var/cache", "/var/lib", "/var/local", "/var/opt", "/var/spool"}
	closed := []string{
		"/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp", "/usr",
		"/opt/cni", "/opt/keelson", "/var/lib/apt", "/var/lib/cni", "/var/lib/dpkg", "/var/lib/keelson", "/var/lib/rpm",
		"/var/lib/systemd", "/var/lock", "/var/log", "/var/run", "/var/tmp",
	}
	return slices.Contains(shared, name) || path.Dir(name) == "/home" ||
		slices.ContainsFunc(closed, func(folder string) bool { return within(name, folder) })
}

func (r *report) checkDataDirs(dirs DataDirs) {
	type dataDir struct{ key, path string }
	var sound []dataDir
	for _, dir := range []dataDir{{"etcd", dirs.Etcd}, {"kubelet", dirs.Kubelet}, {"containerd", cmp.Or(dirs.Containerd, "/var/lib/containerd")}} {
		at := keyPath("dataDirs").key(dir.key)
		switch {
		case !r.checkHostPath(at, dir.path):
		case !safePath.MatchString(dir.path):
			r.add(at, quote(dir.path)+" holds characters that are not safe in a data folder's name", "use letters, digits and . _ - /")
		case isSystemFolder(dir.path):
			r.add(at, quote(dir.path)+" is a system folder, or lies in one", "give it a folder of its own, such as /data/"+dir.key)
		default:
			for _, other := range sound {
				if !within(dir.path, other.path) && !within(other.path, dir.path) {
					continue
				}
				if !r.given(at) {
					at = keyPath("dataDirs").key(other.key)
				}
				r.add(at, "the folders of "+other.key+" and "+dir.key+" are the same, or one lies in the other", "put them side by side")
			}
			sound = append(sound, dir)
		}
	}
}

// ownedFiles lists what Keelson writes in folders that the file may use too.
func ownedFiles() []string {
	return []string{
		"/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/kubelet.conf", "/etc/kubernetes/proxy.conf",
		"/etc/kubernetes/scheduler.conf", "/etc/kubernetes/encryption.yaml", "/etc/kubernetes/kubelet.yaml",
		"/etc/kubernetes/kube-proxy.yaml", "/etc/kubernetes/scheduler.yaml",
		"/etc/containerd/config.toml", "/etc/cni/net.d/10-keelson.conflist", "/etc/sysctl.d/99-zz-keelson.conf",
	}
}
