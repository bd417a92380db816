package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// pauseScript sleeps in the background, since a shell runs traps only between commands or in wait.
const pauseScript = `trap 'exit 0' TERM INT; while :; do /bin/sleep 2147483647 & wait $!; done`

type imageFile struct {
	header tar.Header
	data   []byte
}

func buildImages(ctx context.Context, dir string, busyboxFrom, corednsFrom programs) error {
	coredns, err := corednsFiles(corednsFrom)
	if err != nil {
		return err
	}
	busybox, err := busyboxFiles(ctx, busyboxFrom)
	if err != nil {
		return err
	}
	env := []string{"PATH=/bin"}
	// The users are those of the upstream images.
	return errors.Join(
		writeImage(filepath.Join(dir, "pause.tar"), PauseImage, busybox,
			v1.Config{Entrypoint: []string{"/bin/sh", "-c", pauseScript}, Env: env, User: "65535:65535"}),
		writeImage(filepath.Join(dir, "busybox.tar"), BusyboxImage, busybox,
			v1.Config{Cmd: []string{"/bin/sh"}, Env: env}),
		writeImage(filepath.Join(dir, "coredns.tar"), CoreDNSImage, coredns,
			v1.Config{Entrypoint: []string{"/coredns"}, WorkingDir: "/", User: "65532:65532"}),
	)
}

// corednsFiles gives the program CAP_NET_BIND_SERVICE, as upstream does, so
// that a pod which drops the capability fails here as it would there.
func corednsFiles(from programs) ([]imageFile, error) {
	dir, err := from()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, "coredns"))
	if err != nil {
		return nil, err
	}
	const revision2Effective, netBindService = 0x02000001, 1 << 10
	capability := make([]byte, 20) // struct vfs_cap_data
	binary.LittleEndian.PutUint32(capability, revision2Effective)
	binary.LittleEndian.PutUint32(capability[4:], netBindService)
	xattrs := map[string]string{"SCHILY.xattr.security.capability": string(capability)}
	return []imageFile{{tar.Header{Name: "coredns", Mode: 0o755, PAXRecords: xattrs}, data}}, nil
}

func busyboxFiles(ctx context.Context, from programs) ([]imageFile, error) {
	dir, err := from()
	if err != nil {
		return nil, err
	}
	program := filepath.Join(dir, "busybox")
	data, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	applets, err := output(command(ctx, program, "--list"))
	if err != nil {
		return nil, err
	}
	files := []imageFile{
		{header: tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}},
		{header: tar.Header{Name: "etc/", Typeflag: tar.TypeDir, Mode: 0o755}},
		{header: tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}},
		{tar.Header{Name: "etc/passwd", Mode: 0o644}, []byte("root:x:0:0:root:/:/bin/sh\n")},
		{tar.Header{Name: "bin/busybox", Mode: 0o755}, data},
	}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			link := tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox", Mode: 0o777}
			files = append(files, imageFile{header: link})
		}
	}
	return files, nil
}

func writeImage(path, reference string, files []imageFile, config v1.Config) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	layer, err := newLayer(files)
	if err != nil {
		return fmt.Errorf("image %s: %w", reference, err)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}

func newLayer(files []imageFile) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, file := range files {
		file.header.Size = int64(len(file.data))
		if err := w.WriteHeader(&file.header); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
}

// WriteScriptImage writes the archive of an image that is busybox, with a script as its entrypoint.
func (l *Lab) WriteScriptImage(path, reference, entrypoint, script string) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	image, err := tarball.ImageFromPath(filepath.Join(l.Artifacts(), "images", platform, "busybox.tar"), nil)
	if err != nil {
		return err
	}
	layer, err := newLayer([]imageFile{
		{tar.Header{Name: strings.TrimPrefix(entrypoint, "/"), Mode: 0o755}, []byte(script)},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	image, err = mutate.Config(image, v1.Config{Entrypoint: []string{entrypoint}, Env: []string{"PATH=/bin"}})
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}
