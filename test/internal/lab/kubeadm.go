package lab

import (
	"archive/tar"
	"context"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// ControlPlaneArchives returns the paths of images for kubeadm's static pods, under upstream's names and
// with the artifact directory's binaries. etcd's tag is EtcdVersion. The first call builds them into the cache.
func (l *Lab) ControlPlaneArchives(ctx context.Context) (archives []string, err error) {
	err = withScratch(ctx, func(cache) (err error) {
		archives, err = l.buildControlPlaneArchives()
		return err
	})
	return archives, err
}

func (l *Lab) buildControlPlaneArchives() (archives []string, _ error) {
	for _, image := range []struct{ program, tag string }{
		{"etcd", EtcdVersion},
		{"kube-apiserver", "v" + KubernetesVersion},
		{"kube-controller-manager", "v" + KubernetesVersion},
		{"kube-scheduler", "v" + KubernetesVersion},
	} {
		dest := l.cache.path("kubeadm-images", image.program+"-"+image.tag)
		err := l.cache.publish(dest, func(dir string) error {
			files, err := l.withLibc(image.program)
			if err != nil {
				return err
			}
			return writeImage(filepath.Join(dir, "image.tar"), "registry.k8s.io/"+image.program+":"+image.tag, files,
				v1.Config{Env: []string{"PATH=/usr/local/bin"}})
		})
		if err != nil {
			return nil, err
		}
		archives = append(archives, filepath.Join(dest, "image.tar"))
	}
	return archives, nil
}

// withLibc adds the hosts' libc to a program: the lab's builds, unlike upstream's, are not static.
func (l *Lab) withLibc(program string) ([]imageFile, error) {
	libraries := filepath.Join(l.cache.rootFS(), "usr/lib/x86_64-linux-gnu")
	var files []imageFile
	for _, file := range []struct{ from, to string }{
		{l.Binary(program), "usr/local/bin/" + program},
		{filepath.Join(libraries, "ld-linux-x86-64.so.2"), "lib64/ld-linux-x86-64.so.2"},
		{filepath.Join(libraries, "libc.so.6"), "lib/x86_64-linux-gnu/libc.so.6"},
	} {
		data, err := os.ReadFile(file.from)
		if err != nil {
			return nil, err
		}
		files = append(files, imageFile{tar.Header{Name: file.to, Mode: 0o755}, data})
	}
	return files, nil
}
