package reconcile

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func savedWith(keys *pki.Keys) snapshot.Snapshot {
	described := snapshot.Description{
		ClusterID: keys.ClusterID, ClusterName: "prod", Etcd: runningEtcd, KeyIDs: keys.CurrentIDs(),
	}
	return snapshot.Snapshot{Info: snapshot.Info{Name: "nightly", Description: described}}
}

func withOneMember() *state.State {
	return &state.State{Cluster: state.Cluster{ID: "c0ffee", Phase: state.Running}, Hosts: map[string]state.Host{
		"cp-1":  {Roles: statusByRole{spec.RoleEtcd: state.Active}, Versions: state.Versions{Etcd: runningEtcd}},
		"web-1": {Roles: statusByRole{spec.RoleWorker: state.Active}},
	}}
}

func TestASnapshotStaysReadableThroughARotation(t *testing.T) {
	keys := expect.Must(pki.New("c0ffee", noon))
	saved := savedWith(keys)
	keys = expect.Must(keys.Rotate("request", pki.Purposes(), noon))
	for range 3 {
		expect.Same(t, keys, expect.Must((&pass{keys: keys}).keysFor(saved, withOneMember())))
		keys = keys.Advance()
	}
}

func TestKeysForARunningCluster(t *testing.T) {
	keys := expect.Must(pki.New("c0ffee", noon))
	later := expect.Must(keys.Rotate("request", []pki.Purpose{pki.Encryption}, noon)).Advance()
	for name, c := range map[string]struct {
		edit  func(*snapshot.Snapshot)
		words string
	}{
		"another cluster's": {
			func(s *snapshot.Snapshot) { s.ClusterID = "decaf" }, "it is of another cluster (prod, decaf)",
		},
		"newer than the keys": {
			func(s *snapshot.Snapshot) { s.KeyIDs = later.CurrentIDs() }, "a key that the state does not have",
		},
		"with keys of its own": {func(s *snapshot.Snapshot) { s.Keys = later.Encode() }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			saved := savedWith(keys)
			c.edit(&saved)
			got, err := (&pass{keys: keys}).keysFor(saved, withOneMember())
			wantError(t, err, c.words)
			expect.Same(t, err == nil, got == keys)
		})
	}
}

func TestABareSnapshotIsTakenOnTrustWithAWarning(t *testing.T) {
	p := &pass{keys: expect.Must(pki.New("c0ffee", noon))}
	expect.Same(t, p.keys,
		expect.Must(p.keysFor(snapshot.Snapshot{Info: snapshot.Info{Name: "bare"}}, withOneMember())))
	expect.Same(t, []string{"bare has no description, so Keelson could not check that it is this cluster's"},
		p.record.Warnings)
}

func TestWithoutAClusterKeysComeFromTheStateOrElseTheSnapshot(t *testing.T) {
	p, keys := newPass(t), expect.Must(pki.New("c0ffee", noon))
	p.keys = expect.Must(pki.New("fresh", noon))
	saved := savedWith(keys)
	for _, carried := range [][]byte{nil, []byte("rubbish"), keys.Encode(pki.Encryption)} {
		saved.Keys = carried
		_, err := p.keysFor(saved, &state.State{})
		wantError(t, err, "give --age-identity")
	}
	saved.Keys = keys.Encode()
	expect.Same(t, keys, expect.Must(p.keysFor(saved, &state.State{})))

	stored := expect.Must(keys.Rotate("request", nil, noon))
	expect.Same(t, nil, p.writer.PutSecret(pki.SecretName("c0ffee"), stored.Encode()))
	expect.Same(t, stored, expect.Must(p.keysFor(saved, &state.State{})))
}

func TestOnlyASnapshotOfANewerMinorReleaseIsUnreadable(t *testing.T) {
	cluster := &spec.Cluster{
		Etcd: spec.Etcd{Version: runningEtcd}, Kubernetes: spec.Kubernetes{Version: runningKubernetes},
	}
	for _, c := range []struct {
		etcd, kubernetes string
		current          *state.State
		words            string
	}{
		{"3.5.17", "1.33.2", withOneMember(), ""},
		{"3.4.37", "1.32.0", withOneMember(), ""},
		{"3.6.0", "1.33.1", withOneMember(), "it is from etcd 3.6.0, which 3.5.16 on cp-1 cannot read"},
		{"3.6.0", "1.33.1", &state.State{}, "set etcd.version to 3.6.0"},
		{"3.5.16", "1.34.0", withOneMember(), "set kubernetes.version to 1.34.0"},
	} {
		saved := takenUnder(c.etcd, c.kubernetes)
		wantError(t, readable(saved, c.current, cluster), c.words)
	}
}
