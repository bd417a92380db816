package lab

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Artifacts is the path of the directory to give to --artifacts.
func (l *Lab) Artifacts() string { return l.cache.artifacts() }

// Binary is the path of a server in the artifact directory, such as kubelet or etcdctl, at the lab's present versions.
func (l *Lab) Binary(name string) string {
	if name == "etcd" || name == "etcdctl" || name == "etcdutl" {
		return filepath.Join(l.Artifacts(), "etcd", "v"+EtcdVersion, platform, name)
	}
	return l.KubernetesBinary(KubernetesVersion, name)
}

// KubernetesBinary is the path of a server of KubernetesVersion or OldKubernetesVersion.
func (l *Lab) KubernetesBinary(version, name string) string {
	return filepath.Join(l.Artifacts(), "kubernetes", "v"+version, platform, name)
}

// Archive is the path of an image in the artifact directory: pause, coredns or busybox.
func (l *Lab) Archive(name string) string {
	return filepath.Join(l.Artifacts(), "images", platform, name+".tar")
}

// PauseArchive is the path of PauseImage's archive.
func (l *Lab) PauseArchive() string { return l.Archive("pause") }

// LinkArtifacts fills dir with the artifact directory's own directories, and with a link to each of its files.
// A test may add and remove files there, but a write through a link would damage the cache.
func (l *Lab) LinkArtifacts(dir string) error {
	return fs.WalkDir(os.DirFS(l.Artifacts()), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, name), 0o755)
		}
		return os.Symlink(filepath.Join(l.Artifacts(), name), filepath.Join(dir, name))
	})
}
