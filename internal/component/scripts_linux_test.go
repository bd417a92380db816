package component_test

import (
	"crypto/sha256"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
)

// sandboxed runs a rendered script with its paths moved, in pairs of old and new.
func sandboxed(t *testing.T, script component.File, argument string, moves ...string) (output string, ok bool) {
	t.Helper()
	for i := 0; i < len(moves); i += 2 {
		if !strings.Contains(string(script.Content), moves[i]) {
			t.Fatalf("%s no longer names %s, and might reach outside the test's folder", script.Path, moves[i])
		}
	}
	text := strings.NewReplacer(moves...).Replace(string(script.Content))
	data, err := exec.CommandContext(t.Context(), "sh", "-c", text, "script", argument).CombinedOutput()
	return string(data), err == nil
}

func TestEtcdStartsOnAnEmptyFolderOnlyWhenItIsAdded(t *testing.T) {
	dir := t.TempDir()
	allowed := func() bool {
		output, ok := sandboxed(t, newWorld("").file(component.Etcd, "etcd-guard"), "before",
			"/var/lib/etcd", dir+"/data", component.BootstrapPath, dir+"/bootstrap")
		expect.Same(t, !ok, strings.Contains(output, "holds no etcd data"))
		return ok
	}
	expect.Same(t, false, allowed())
	expect.Same(t, nil, os.WriteFile(dir+"/bootstrap", nil, 0o600))
	expect.Same(t, true, allowed())
	expect.Same(t, nil, os.Remove(dir+"/bootstrap"))
	expect.Same(t, nil, os.MkdirAll(dir+"/data/member/wal", 0o700))
	expect.Same(t, false, allowed())
	expect.Same(t, nil, os.WriteFile(dir+"/data/member/wal/0.wal", nil, 0o600))
	expect.Same(t, true, allowed())
}

func TestSnapshotsArePrunedOnlyAfterAVerifiedOne(t *testing.T) {
	dir, w := t.TempDir(), newWorld("")
	w.Spec.Etcd.Snapshots.Keep = 2
	// In etcdctl's place, this copies the source to its last argument.
	expect.Same(t, nil, os.WriteFile(dir+"/etcdctl", []byte(`for last; do :; done; cp source "$last"`), 0o600))
	for _, name := range []string{"manual.db", "scheduled-2001.db", "scheduled-2002.db"} {
		expect.Same(t, nil, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	save := func(snapshot string) (ok bool, names []string) {
		expect.Same(t, nil, os.WriteFile(dir+"/source", []byte(snapshot), 0o600))
		const bin = component.BinaryDir + "/etcd/v3.5.16/"
		_, ok = sandboxed(t, w.file(component.Snapshots, "etcd-snapshot"), "",
			component.SnapshotDir(w.ClusterID), dir, bin+"etcdctl", "sh etcdctl", bin+"etcdutl", "true", "$(date -u +%Y%m%dT%H%M%SZ)", "2003")
		for _, name := range expect.Must(filepath.Glob(dir + "/*.*")) {
			names = append(names, filepath.Base(name))
		}
		return ok, names
	}
	sum := sha256.Sum256([]byte("data"))

	ok, names := save("dat" + string(sum[:]))
	expect.Same(t, false, ok)
	expect.Same(t, []string{"manual.db", "scheduled-2001.db", "scheduled-2002.db"}, names)

	ok, names = save("data" + string(sum[:]))
	expect.Same(t, true, ok)
	expect.Same(t, []string{"manual.db", "scheduled-2002.db", "scheduled-2003-all-1.db"}, names)
}
