//go:build lab

package rook

import (
	"errors"
	"os"
	"path/filepath"

	"keelson.dev/keelson/test/internal/lab"
)

// Image is the operator's. Its entrypoint is `rook`, as that of the real one is.
const Image = "lab.test/rook:1"

// Artifacts returns a folder like the lab's, with [Image] too. Give it to
// Keelson as KEELSON_ARTIFACTS before the cluster is made.
func Artifacts(t T, l *lab.Lab) string {
	t.Helper()
	dir := t.TempDir()
	program, err := script("rook")
	const images = "images/linux-amd64"
	err = errors.Join(err,
		os.Symlink(filepath.Join(l.Artifacts(), "etcd"), filepath.Join(dir, "etcd")),
		os.Symlink(filepath.Join(l.Artifacts(), "kubernetes"), filepath.Join(dir, "kubernetes")),
		os.CopyFS(filepath.Join(dir, images), os.DirFS(filepath.Join(l.Artifacts(), images))),
		l.WriteScriptImage(filepath.Join(dir, images, "rook.tar"), Image, "/bin/rook", program))
	if err != nil {
		t.Fatalf("build %s: %v", Image, err)
	}
	return dir
}
