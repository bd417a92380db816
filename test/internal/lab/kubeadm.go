package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// HAProxyImage has the hosts' HAProxy.
const HAProxyImage = "lab.test/haproxy:1"

const libraryDir = "usr/lib/x86_64-linux-gnu"

// ProgramArchive returns the path of an image for a pod of kubeadm's, under upstream's name and with the artifact
// directory's binary of that version. The program haproxy gives HAProxyImage. The first call builds it into the cache.
func (l *Lab) ProgramArchive(ctx context.Context, program, version string) (string, error) {
	reference, binary := "registry.k8s.io/"+program+":v"+version, l.KubernetesBinary(version, program)
	switch program {
	case "etcd":
		reference, binary = "registry.k8s.io/etcd:"+version, l.Binary(program)
	case "haproxy":
		reference, binary = HAProxyImage, filepath.Join(l.cache.rootFS(), "usr/sbin/haproxy")
	}
	dest := l.cache.path("kubeadm-images", program+"-"+version)
	build := func(dir string) error {
		image := linkedImage{root: l.cache.rootFS()}
		err := image.add(binary, "usr/local/bin/"+program)
		if err == nil && program == "kube-proxy" {
			err = image.addIptables()
		}
		if err != nil {
			return err
		}
		return writeImage(filepath.Join(dir, "image.tar"), reference, image.files,
			v1.Config{Env: []string{"PATH=/usr/local/bin"}})
	}
	return filepath.Join(dest, "image.tar"), withScratch(ctx, func(c cache) error { return c.publish(dest, build) })
}

// linkedImage gathers programs with the hosts' libraries: the lab's builds, unlike upstream's, are not static.
type linkedImage struct {
	root  string
	files []imageFile
}

// add puts in a program or a library, and all that it links.
func (i *linkedImage) add(from, to string) error {
	if slices.ContainsFunc(i.files, func(file imageFile) bool { return file.header.Name == to }) {
		return nil
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	i.files = append(i.files, imageFile{tar.Header{Name: to, Mode: 0o755}, data})
	// The artifacts need only libc, and their section headers cannot all be read.
	libraries := []string{"libc.so.6"}
	if strings.HasPrefix(from, i.root) {
		program, err := elf.NewFile(bytes.NewReader(data))
		if err == nil {
			libraries, err = program.ImportedLibraries()
		}
		if err != nil {
			return err
		}
	}
	for _, name := range libraries {
		dir := libraryDir
		if name == "ld-linux-x86-64.so.2" {
			dir = "lib64"
		}
		if err := i.add(filepath.Join(i.root, libraryDir, name), dir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

func (i *linkedImage) addIptables() error {
	const program = "xtables-nft-multi"
	if err := i.add(filepath.Join(i.root, "usr/sbin", program), "usr/local/bin/"+program); err != nil {
		return err
	}
	for _, family := range []string{"iptables", "ip6tables"} {
		for _, name := range []string{family, family + "-save", family + "-restore"} {
			link := tar.Header{Name: "usr/local/bin/" + name, Typeflag: tar.TypeSymlink, Linkname: program, Mode: 0o777}
			i.files = append(i.files, imageFile{header: link})
		}
	}
	extensions, err := filepath.Glob(filepath.Join(i.root, libraryDir, "xtables", "*.so"))
	if err != nil {
		return err
	}
	for _, path := range extensions {
		if err := i.add(path, libraryDir+"/xtables/"+filepath.Base(path)); err != nil {
			return err
		}
	}
	return nil
}
