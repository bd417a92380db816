package inherited

import (
	"bytes"
	"path"
	"regexp"
)

const selinuxMode = "/sys/fs/selinux/enforce"

var (
	cniDirectory = regexp.MustCompile(`(?m)^\s*(?:cni\.)?(conf_dir|bin_dir)\s*=\s*["']([^"'\s]+)`)
	labelsPods   = regexp.MustCompile(`(?m)^\s*enable_selinux\s*=\s*true`)
)

// CNIDirectories are those that containerd's configuration names, by their keys conf_dir and bin_dir.
func (h Host) CNIDirectories() map[string]string {
	directories := map[string]string{}
	for _, match := range cniDirectory.FindAllSubmatch(h.Files[containerdConfig], -1) {
		directories[string(match[1])] = path.Clean(string(match[2]))
	}
	return directories
}

// SparesPodsSELinux reports whether SELinux is enforcing, and the runtime leaves pods unconfined.
func (h Host) SparesPodsSELinux() bool {
	confines := labelsPods.Match(h.Files[containerdConfig])
	if h.Installer == RKE {
		confines = h.Docker.SELinux
	}
	return bytes.HasPrefix(h.Files[selinuxMode], []byte("1")) && !confines
}
