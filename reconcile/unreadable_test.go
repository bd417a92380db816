package reconcile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/state"
)

func TestAnOlderSnapshotDoesNotPassForTheRequestedOne(t *testing.T) {
	s := newSite(t)
	s.seed()
	r := expect.Must(New(s.options))
	file := filepath.Join(s.State, "snapshots", "monday.db")
	expect.OK(t, os.MkdirAll(filepath.Dir(file), 0o700))
	s.Put(file, "data")
	request := state.Request{Kind: state.RequestSnapshot, Snapshot: "monday", Time: time.Now().Add(-time.Hour)}
	expect.OK(t, r.checkSnapshotName(t.Context(), request))

	request.ClusterID = expect.Must(r.store.Read()).Cluster.ID
	expect.Must(r.Submit(request))
	pass := s.once()
	expect.Same(t, state.Failed, pass.Outcome)
	expect.Error(t, errors.New(pass.Error), "a snapshot named monday exists")
}

func TestASnapshotsKeysReplaceOnlyThoseThatAreLost(t *testing.T) {
	p, keys := newPass(t), expect.Must(pki.New("c0ffee", noon))
	saved := snapshot.Snapshot{Keys: keys.Encode()}
	saved.ClusterID, saved.KeyIDs = keys.ClusterID, keys.CurrentIDs()
	name := pki.SecretName(keys.ClusterID)
	for stored, words := range map[string]string{`{"formatV`: "", `{"formatVersion": 99}`: "newer Keelson"} {
		expect.OK(t, p.writer.PutSecret(name, []byte(stored)))
		_, err := p.keysFor(saved, emptyState())
		wantError(t, err, words)
	}
	expect.OK(t, p.writer.DeleteSecret(name))
	expect.OK(t, os.Mkdir(filepath.Join(p.store.String(), "secrets", name), 0o700))
	_, err := p.keysFor(saved, emptyState())
	wantError(t, err, "is a directory")
}
