package lab

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestLinkedArtifactsCanBeRemovedWithoutHarm(t *testing.T) {
	l, linked := &Lab{cache: cache(t.TempDir())}, &Lab{cache: cache(t.TempDir())}
	err := errors.Join(os.MkdirAll(filepath.Dir(l.Binary("etcd")), 0o755),
		os.WriteFile(l.Binary("etcd"), []byte("etcd"), 0o644),
		l.LinkArtifacts(linked.Artifacts()))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{linked.Binary("etcd"), l.Binary("etcd")} {
		if data, err := os.ReadFile(path); err != nil || string(data) != "etcd" {
			t.Errorf("%s holds %q: %v", path, data, err)
		}
		if err := os.RemoveAll(filepath.Dir(path)); err != nil {
			t.Fatal(err)
		}
	}
}
