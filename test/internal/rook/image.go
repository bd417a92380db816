//go:build lab

package rook

import (
	"errors"
	"path/filepath"

	"keelson.dev/keelson/test/internal/lab"
)

// Image is the operator's. Its entrypoint is `rook`, as that of the real one is.
const Image = "lab.test/rook:1"

// Artifacts returns a directory like the lab's, with [Image] too. Give it to
// Keelson as KEELSON_ARTIFACTS before the cluster is made.
func Artifacts(t T, l *lab.Lab) string {
	t.Helper()
	dir := t.TempDir()
	program, err := script("rook")
	err = errors.Join(err, l.LinkArtifacts(dir),
		l.WriteScriptImage(filepath.Join(dir, "images", "linux-amd64", "rook.tar"), Image, "/bin/rook", program))
	if err != nil {
		t.Fatalf("build %s: %v", Image, err)
	}
	return dir
}
