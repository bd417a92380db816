package reconcile

import (
	"os"
	"testing"
)

// The parts have tests of their own; this one is for the names and numbers that tie them together.
func TestAFolderOfFormat1HasItsKeysAndItsCommit(t *testing.T) {
	dir := t.TempDir()
	same(t, nil, os.CopyFS(dir, os.DirFS("../state/testdata/v1/folder")))
	r := must(New(Options{State: dir}))
	current := must(r.store.Read())
	same(t, "c0ffee", must(r.keys(current)).ClusterID)
	accepted := must(r.accepted(current))
	same(t, current.Accepted.Spec, accepted.Spec)
	same(t, current.Accepted.Digest, accepted.Digest)
}
